"""Agents that are not a prompt in a Python class: code of any kind, a YAML file, or a program that speaks ACP."""
