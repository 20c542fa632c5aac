class GemingaError(Exception):
    """The broker could not be found, started, reached or stopped."""


class RefusedError(GemingaError):
    """The admin API answered `request` with an HTTP `status` that is not a success."""

    def __init__(self, request: str, status: int, reply: str) -> None:
        super().__init__(request, status, reply)
        self.request, self.status, self.reply = request, status, reply

    def __str__(self) -> str:
        return f"{self.request}: {self.status} {self.reply}"
