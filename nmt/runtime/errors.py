"""The one exception for a user's mistakes."""


class UserError(Exception):
    """Something the user can put right. The message says what is wrong, where, and what to do."""
