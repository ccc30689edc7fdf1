"""The one error that users are meant to see."""


class UserError(Exception):
    """Bad input or a bad setting. The message names the file, the place and the cause."""
