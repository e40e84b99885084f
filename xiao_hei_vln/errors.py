"""Exceptions for invalid input, as opposed to programming errors."""


class UserError(Exception):
    """An error that the user can correct. The message is one line and states the cause."""


class BadMessageError(UserError):
    """An invalid sensor message, which is dropped and counted under the key `cause`."""

    def __init__(self, cause: str, detail: str) -> None:
        super().__init__(f"{cause}: {detail}")
        self.cause = cause
