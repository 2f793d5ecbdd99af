"""Task lists in Markdown: finding their boxes, reading them as plans, and ticking them."""
