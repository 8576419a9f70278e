"""Prints table|id|kind for every row of the named tables: read_rows.py WAREHOUSE TABLE..."""
import sys

from pyiceberg.catalog.sql import SqlCatalog

catalog = SqlCatalog("lake", uri=f"sqlite:///{sys.argv[1]}/catalog.db")
for name in sys.argv[2:]:
    for row in catalog.load_table(("g", name)).scan().to_arrow().to_pylist():
        print(name, row["id"], row["kind"], sep="|")
