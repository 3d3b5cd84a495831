"""Runs scenarios one at a time, each against a new cluster."""

import argparse
import sys
import traceback

import connect
import flink
import mirror
import spark
import streams
import tools
from apache import Kafka
from cluster import Millrace
from lab import open_lab

SCENARIOS = {module.__name__: module.check for module in (tools, streams, connect, mirror, flink, spark)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kafka", action="store_true", help="put one real Kafka broker in Millrace's place, to check a scenario")
    parser.add_argument("scenarios", nargs="+", choices=SCENARIOS)
    args = parser.parse_args()
    failed = 0
    for name in args.scenarios:
        print(f"== {name}", flush=True)
        try:
            with open_lab(name) as lab:
                cluster = Kafka(lab, "127.0.0.1") if args.kafka else Millrace(lab)
                cluster.start()
                SCENARIOS[name](lab, cluster)
                cluster.kill()
        except Exception:
            traceback.print_exc()
            failed += 1
    print(f"{len(args.scenarios) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
