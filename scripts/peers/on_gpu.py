"""The last part of scripts/gpu-check: PyTorch and JAX on the GPU, against rldecon's seconds.

python -m peers.on_gpu SECONDS GPU_NAME

The status is 3 if either could not be measured.
"""

import sys

from peers.problem import HEADLINE
from peers.report import TITLES, duration
from peers.runner import Runner


def main() -> int:
    ours, gpu = float(sys.argv[1]), sys.argv[2]
    runner = Runner("cuda", warm_steps=20)
    status = 0
    for peer in ("pytorch", "jax"):
        result, _ = runner.measure(peer, HEADLINE, voxels=False)
        if result.absent:
            print(f"{TITLES[peer]}: not measured ({result.absent})")
            status = 3
            continue
        ratio = result.warm / ours
        print(
            f"{TITLES[peer]} ({result.version}): {duration(result.warm)}, {ratio:.2f}x rldecon's"
            f" time on {gpu}"
        )
    return status


if __name__ == "__main__":
    sys.exit(main())
