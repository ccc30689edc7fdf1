"""`pin-jax` as it runs where TensorFlow is not installed, which starts seconds sooner."""

import sys

from pin_jax.cli import main

if __name__ == "__main__":
    sys.modules["tensorflow"] = None
    sys.exit(main())
