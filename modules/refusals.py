"""Saying plainly that a request cannot be met."""

from visprog import InputError, Unsure, module


@module(replay=True, kind="refusal", step="decline a request that is not about the picture")
def decline() -> str:
    """For general knowledge, small talk and all else that needs no picture."""
    raise InputError(
        'That is not a question about the image. Ask about what it shows, as in "What is on the table?"'
    )


@module(replay=True, kind="refusal", step="say that a picture cannot tell it")
def cannot_tell() -> str:
    """For what is about the picture, but that no picture could tell.

    The run is unsure.
    """
    raise Unsure("That cannot be told from a picture.")


@module(replay=True, kind="refusal", step="decline an action that no module does")
def cannot_do() -> str:
    """For an edit or an action that no module does, even as a part of the request."""
    raise InputError(
        "That asks for something that visprog cannot do, so nothing was done. It can blur, pixelate, black "
        "out, erase, cut out, tag or replace objects, cover them with an emoji, and blur or grey the rest."
    )


@module(replay=True, kind="refusal", step="decline a request that is not in English")
def not_english() -> str:
    """For a request in another language."""
    raise InputError(
        "That request is not in English, the only language that visprog reads. Ask it in English."
    )
