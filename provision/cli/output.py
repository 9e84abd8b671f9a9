"""What every command prints with."""

import argparse

import msgspec

from provision.diagnostics import printable


def add_format(parser: argparse.ArgumentParser, *others: str) -> None:
    parser.add_argument("--format", choices=("text", "json", *others), default="text", help="default: text")


def print_text(text: str) -> None:
    print(printable(text))


def print_json(value: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(value, enc_hook=str)).decode())
