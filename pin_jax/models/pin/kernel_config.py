"""How to cut up the work, and at what precision, on each kind of device."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class KernelConfig:
    """Apart from `dtype`, nothing here changes a result beyond rounding."""

    dtype: str
    """Of the operands of matrix products. Weights, states and sums are always float32."""
    weights_first: bool
    """Whether products of few rows take the weights as their left operand."""
    speakers_together: bool
    """Whether both speakers share one word loop."""
    steps: int
    """Words in one scan; the word loop tests for its end once a scan."""
    lanes: int
    """Utterances that go through the word loop together."""
    rows: int
    """Rows in one product over a turn's words."""
    long_rows: int
    """Rows in one product over a block's words."""
    decoded_dialogues: int
    """Dialogues that are decoded together."""
    decoded_turns: int
    """Turns of each whose first words are decoded together."""
    decoded_rows: int
    """Live rows of each in one decoding step."""
    training_words: int
    """The most words of memory in a training block; more dialogues take another microbatch."""
    prediction_words: int
    """Words of memory in a prediction block."""

    def in_float32(self) -> "KernelConfig":
        return replace(self, dtype="float32", lanes=_CPU.lanes if self.weights_first else self.lanes)


# A CPU reaches its full rate on 8 rows in float32 and 16 in bfloat16, and pays for every padded one.
# An accelerator pays by the kernel, so it takes all rows at once.
_CPU = KernelConfig(
    dtype="float32",
    weights_first=True,
    speakers_together=False,
    steps=1,
    lanes=8,
    rows=32,
    long_rows=256,
    decoded_dialogues=4,
    decoded_turns=2,
    decoded_rows=8,
    training_words=2**13,
    prediction_words=2**13,
)
_ACCELERATOR = KernelConfig(
    dtype="bfloat16",
    weights_first=False,
    speakers_together=True,
    steps=8,
    lanes=2**12,
    rows=2**11,
    long_rows=2**13,
    decoded_dialogues=2**12,
    decoded_turns=16,
    decoded_rows=64,
    training_words=2**18,
    prediction_words=2**16,
)


def kernel_config_for(platform: str, dtype: str) -> KernelConfig:
    if platform != "cpu":
        return replace(_ACCELERATOR, dtype=dtype)
    return _CPU if dtype == "float32" else replace(_CPU, dtype=dtype, lanes=16)
