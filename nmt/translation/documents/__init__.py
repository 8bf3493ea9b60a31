"""Subtitles, gettext catalogs and web pages, in which only the text changes."""
