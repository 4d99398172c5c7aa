"""Jinja, Django and Tornado templates: which variables reach a page without enough escaping."""
