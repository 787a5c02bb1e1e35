"""Result files as CSV, Markdown, JUnit XML or an HTML page. Only the page needs more than the standard library."""
