"""The moves of a made-up dialogue. Each changes a scene's state and returns the words that do so.

An exchange returns the system's words and the user's answer. An initiative returns only words of the user,
which need no prompt. A move that the scene has no slot for raises `Impossible`.
"""
