"""`irlens report`: one HTML page that needs nothing else. `writing.write_page` makes it."""
