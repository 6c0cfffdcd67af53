"""Documents, and their HTML, Markdown and terminal forms."""
