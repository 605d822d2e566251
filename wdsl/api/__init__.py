"""Joins the stages. Nothing here prints or exits."""
