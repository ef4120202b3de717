"""The last part of scripts/gpu-check: PyTorch and JAX on the GPU, against rldecon's seconds.

python -m peers.on_gpu SECONDS GPU_NAME
"""

import sys

from peers.problem import HEADLINE
from peers.report import TITLES, duration
from peers.runner import Runner

TARGET_RATIO = 4


def main() -> None:
    ours, gpu = float(sys.argv[1]), sys.argv[2]
    runner = Runner("cuda", warm_steps=20)
    for peer in ("pytorch", "jax"):
        result, _ = runner.measure(peer, HEADLINE, voxels=False)
        if result.absent:
            print(f"{TITLES[peer]}: not measured ({result.absent})")
            continue
        ratio = result.warm / ours
        verdict = "met" if ratio >= TARGET_RATIO else "missed"
        print(
            f"{TITLES[peer]} ({result.version}): {duration(result.warm)}, {ratio:.2f}x rldecon's"
            f" time; the target of {TARGET_RATIO}x is {verdict} on {gpu}"
        )


if __name__ == "__main__":
    main()
