"""What a page, a command or a reply shows. Nothing here writes."""
