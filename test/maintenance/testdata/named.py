"""pyiceberg on the catalog that .pyiceberg.yaml calls lake: named.py fill|read"""
import sys

import pyarrow as pa
from pyiceberg.catalog import load_catalog

catalog = load_catalog("lake")
for key in "ab":
    if sys.argv[1] == "fill":
        catalog.create_namespace_if_not_exists("g")
        table = catalog.create_table(("g", key), pa.schema([("id", pa.int64())]))
        for first in range(0, 300, 100):
            table.append(pa.table({"id": pa.array(range(first, first + 100), pa.int64())}))
    else:
        scan = catalog.load_table(("g", key)).scan()
        ids = scan.to_arrow()["id"].to_pylist()
        print(key, len(list(scan.plan_files())), len(ids), sum(ids))
