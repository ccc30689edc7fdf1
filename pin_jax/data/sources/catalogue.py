"""The corpora that can be asked for by name. Each address is pinned to a commit, so it cannot change."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Release:
    folder: str
    """Where the files are, on GitHub."""
    checksums: dict[str, str]
    """Each file's git blob id (40 digits) or SHA-256 (64). It is empty where `digest` covers the file."""
    digest: str = ""
    """The SHA-256 of a line "blob-id path" for each file, in the order of the paths."""


_MULTIWOZ = "budzianowski/multiwoz/raw/fe0c8e65cfcd8462bd33c86e35f21addc84ca82b/data"
_SIMULATED = "google-research-datasets/simulated-dialogue/raw/9c5752ffa60d00c58efe52ce2ec6a29f2c2bb47b"
_MULTIWOZ_22 = {
    "train": (
        "895a8109bf01fa5ecf15ccdbd2dfe1628bd923f6b61dcd2e26b10ee5076a1596",
        "2f3ea771d4e01cb2780357738cff7f7496b87d34c221cc240df74501312438d3",
        "da24961d28486be2d8462ee4d86a809db819d588ba90ae1a783383d95eb85daa",
        "30c1172db1071c853b16215d1946de908d68d2b6ff8da7801de307000a179106",
        "eaf58716df5de99524b3e0e7edf477b74749512788a6a51f53f2bdd76768d39a",
        "8e75fd543b1964bc5e7118085d977f479c98fcdf6d606b971f67a45fb1745c83",
        "02323f8298439d713c6d7d226f4bd7ec246ec993ee11911b54f98cb8a598f206",
        "1129fbed480352ae304f0ae5b4915c194e9619c43f1577ccb0d450e10d24ea98",
        "87d9e43b1ba51a4a4688703da79d3a09b14d8013570545da24c597daa18e2f45",
        "e7ad0d5da2909b08197295e45fe4695b9dc2f67d458374b2aab8db5094e97b26",
        "82e2d2900a037b866a01d05974734dd419e89b329fe29ef93b35eea96d27feb8",
        "b6bf292325db67682dd7b6fafbf1051cc2262e92f7c37cab213e975888594bb2",
        "c33fe4b3952c016e1e1645f472a7097f93dfb476a19940fd9386865ef9adf685",
        "ce33dbbf93a40d0dcc671a9d6a2ed1f987914f5b5f05f6df493a5b342efda954",
        "d895c0439bc2ad89ef1689896e3be630eadebc33dae77b42a426fd16a271718e",
        "3e6bc0bca4262022ccbce0d5ce3150e536e7d21aeb9fbdef9e83cced4dfd124b",
        "b6ab2cd9b6e8983364526845b7cbec1749338209bf7ac2313c25e1e2226ebab5",
    ),
    "dev": (
        "e7ddb563e4da5766ea820cc826dead77e7ca219c19b761e218d62d9c999a252e",
        "ede6a2c17fd6c5846214b8cabc1ef8f7cc8be01cfbacaa162bcafec9e87724e9",
    ),
    "test": (
        "d6f43876cf130fdb2dfa8f96bc056b0995354137f02122e004925d01264ed386",
        "89af95d8f596a448e733d59b31be78f1dd1632eddd99d5cb298a3fcb1ac9d185",
    ),
}

RELEASES = {
    "multiwoz-2.0": Release(_MULTIWOZ, {"MultiWOZ_2.0.zip": "4457555aff779b1e8140dca79e59bfed0832877c"}),
    "multiwoz-2.1": Release(_MULTIWOZ, {"MultiWOZ_2.1.zip": "c30d869f77e86fe2bf19245120e771f28cb32bfa"}),
    "multiwoz-2.2": Release(
        f"{_MULTIWOZ}/MultiWOZ_2.2",
        {
            f"{split}/dialogues_{number:03}.json": checksum
            for split, checksums in _MULTIWOZ_22.items()
            for number, checksum in enumerate(checksums, 1)
        },
    ),
    "multiwoz-2.4": Release(
        "smartyfh/MultiWOZ2.4/raw/6807c1d85f547fcaae10494d26991d2d37c90a63/data",
        {"MULTIWOZ2.4.zip": "e031162b461bddebc9c00ae83234387edde6d449"},
    ),
    "sgd": Release(
        "google-research-datasets/dstc8-schema-guided-dialogue/raw/e852981ae34990f4358979625854259302feaa78",
        {
            f"{split}/{name}.json": ""
            for split, count in (("train", 127), ("dev", 20), ("test", 34))
            for name in ("schema", *(f"dialogues_{number:03}" for number in range(1, count + 1)))
        },
        "20a43606c4ce00bbcf1205b137be512a8bf04d06a6d7dd8ded02b028cd802163",
    ),
    "woz-2.0": Release(
        "nmrksic/neural-belief-tracker/raw/63b5933d867fd9dacc2bfadcc5f6be3a3ef8ee77/data/woz",
        {
            "woz_train_en.json": "f43a9903980c9750a3c5dc802eaedec8e947b5de",
            "woz_validate_en.json": "f8b26211ca1ac599ccf4738e588bbf37a678487c",
            "woz_test_en.json": "47959e6fdc088bc7551da1fdb78b119b8a9110bd",
        },
    ),
    "dstc2": Release(
        "guanlinchao/bert-dst/raw/1802e4368f2ba90ee662d049b54a9ffa3e796c8d/storage",
        {"dstc2-clean.zip": "cb02747365b61666c7646d59ad9bb6c44b69b3e1"},
    ),
    "sim-m": Release(
        f"{_SIMULATED}/sim-M",
        {
            "train.json": "1cea2ab361790e0ead8b0b0457c9eb6ee776fb84",
            "dev.json": "019a305955164de635798a6303a80ab4b0ab7888",
            "test.json": "fb9afe86b2f12d3af19fc08434513c83122e030b",
        },
    ),
    "sim-r": Release(
        f"{_SIMULATED}/sim-R",
        {
            "train.json": "937ebea7afef872a7b7bc9f2aa1802a8830767c7",
            "dev.json": "79dfa38f43fa9a2bc6551d6da48a7732c357d90b",
            "test.json": "a3e31387b7ec45085af659dc484e9894fa74fc3d",
        },
    ),
}
