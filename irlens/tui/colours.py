"""The terminal's eight colours under a dark theme.

Textual's own palette has one pink for both red and magenta, which here are the critical path and a control edge.
"""

from rich.terminal_theme import TerminalTheme

DARK = TerminalTheme(
    background=(18, 18, 18),
    foreground=(224, 224, 224),
    normal=[
        (26, 26, 26),
        (255, 107, 107),
        (126, 211, 133),
        (240, 190, 90),
        (110, 170, 255),
        (200, 150, 255),
        (90, 205, 225),
        (200, 200, 200),
    ],
)
