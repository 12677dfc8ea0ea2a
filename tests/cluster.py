"""A Ray cluster of two nodes. It prints its address, and lasts until its input is closed."""

import sys

from ray._private.node import Node
from ray.cluster_utils import Cluster

if __name__ == "__main__":
    # The dashboard's process asks cloud metadata services where it runs, even with usage
    # statistics off. Tasks need no dashboard, and a test must stay on this machine.
    Node.start_api_server = lambda *args, **kwargs: None
    cluster = Cluster()
    for _ in range(2):
        cluster.add_node(num_cpus=1, num_gpus=0, object_store_memory=10**8, include_dashboard=False)
    print(cluster.address, flush=True)
    sys.stdin.read()
    cluster.shutdown()
