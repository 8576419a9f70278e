"""pyiceberg on the catalog that .pyiceberg.yaml calls lake: named.py VERB..."""
import sys

import pyarrow as pa
from pyiceberg.catalog import load_catalog


def table_bucket():
    """Makes the bucket in which SeaweedFS keeps its own catalog."""
    import boto3

    endpoint = load_catalog("lake").properties["s3.endpoint"]
    boto3.client("s3tables", region_name="us-east-1", endpoint_url=endpoint).create_table_bucket(name="warehouse")


def fill():
    catalog = load_catalog("lake")
    catalog.create_namespace("g")
    for key in "ab":
        table = catalog.create_table(("g", key), pa.schema([("id", pa.int64())]))
        for first in range(0, 300, 100):
            table.append(pa.table({"id": pa.array(range(first, first + 100), pa.int64())}))


def read():
    for key in "ab":
        scan = load_catalog("lake").load_table(("g", key)).scan()
        ids = scan.to_arrow()["id"].to_pylist()
        print(key, len(list(scan.plan_files())), len(ids), sum(ids))


for verb in sys.argv[1:]:
    globals()[verb]()
