"""The one exception for bad input; any other exception is a bug."""


class InputError(ValueError):
    """A file, option or message is wrong. The text names the cause; `reason` is a code to count by."""

    def __init__(self, message: str, reason: str = "invalid") -> None:
        super().__init__(message)
        self.reason = reason
