"""Run honest kernels on seeded cases, one round each, and list any that verification fails.

    python scripts/false_alarms.py [--rounds 2000] [--seed 1] [--busy 2] [--backends cpu numpy ggml]

`--busy` keeps so many other processes computing meanwhile, in bursts. The exit status is 1 after any alarm.
"""

import argparse
import multiprocessing
import random
import sys
import time
from collections import Counter

import wdsl

BLOCK_FORMATS = ["q8_0", "q4_0", "q4_1", "q5_1", "q2_K", "q4_K", "q6_K", "iq4_nl", "mxfp4"]
PLAIN_TYPES = ["f32", "f32", "f16", "bf16", "f64", "i8"]
DATA = ["normal"] * 6 + ["uniform(0, 1)", "uniform(-0.001, 0.001)", "constant(0.3)"]
CASES_A_RUN = 50


def random_case(draw: random.Random, backends: list[str], number: int) -> str:
    a = draw.choice(BLOCK_FORMATS + PLAIN_TYPES)
    size = draw.choices(["tiny", "small", "large", "cold"], [45, 40, 7, 8])[0]
    m, n, k = {
        "tiny": (draw.randint(1, 20), draw.randint(1, 9), draw.randint(1, 64)),
        "small": (draw.randint(20, 400), draw.randint(1, 100), draw.randint(64, 1100)),
        "large": (draw.choice([1024, 2048]), draw.choice([128, 300]), draw.choice([1024, 2048])),
        "cold": (draw.choice([1024, 4096]), draw.choice([1, 8]), draw.choice([2048, 4096])),
    }[size]
    fields = {
        "shape": f"{m}x{n}x{-(-k // 256) * 256 if a in BLOCK_FORMATS else k}",
        "a": a,
        "backend": draw.choice(backends),
        "cache": "cold" if size == "cold" else "warm",
        "seed": draw.randrange(1 << 30),
        "a_data": "normal" if a == "i8" else draw.choice(DATA),
        "b_data": "normal" if a == "i8" else draw.choice(DATA),
    }
    return f"case {size}-{number} {{ {'; '.join(f'{name} = {value}' for name, value in fields.items())} }}"


def keep_busy() -> None:
    while True:
        end = time.monotonic() + random.expovariate(5)
        while time.monotonic() < end:
            pass
        time.sleep(random.expovariate(20))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--busy", type=int, default=2)
    parser.add_argument("--backends", nargs="+", default=["cpu", "numpy", "ggml"])
    options = parser.parse_args()
    for _ in range(options.busy):
        multiprocessing.Process(target=keep_busy, daemon=True).start()

    draw, rounds, alarms = random.Random(options.seed), Counter[str](), 0
    while (left := options.rounds - rounds.total()) > 0:
        cases = "\n".join(
            random_case(draw, options.backends, number) for number in range(min(left, CASES_A_RUN))
        )
        workload = wdsl.loads(f"matmul honest {{\nrounds = 1\nreps = until(time = 20ms)\n{cases}\n}}")
        ran = [result for result in wdsl.run(workload).results if result.status != "skipped"]
        if not ran and left >= CASES_A_RUN:
            sys.exit("every case was skipped")
        for result in ran:
            rounds[f"{result.case.backend} {result.name.partition('/')[2].partition('-')[0]}"] += 1
            if result.status != "ok":
                alarms += 1
                print(f"{result.status}: {result.case}\n  {result.reason}")
        print(f"{rounds.total()} rounds, {alarms} alarms", flush=True)
    print(", ".join(f"{kind}: {count}" for kind, count in sorted(rounds.items())))
    return int(alarms > 0)


if __name__ == "__main__":
    sys.exit(main())
