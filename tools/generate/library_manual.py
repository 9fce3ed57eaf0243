"""Prints libgramsift(3): library_manual.py VERSION HEADER EXAMPLE

It is made of the header's comments, so each function is described in one place.
"""
import re
import sys
from pathlib import Path

from manual import escape


def prose(comment: str) -> str:
    return escape(re.sub(r"(?m)^ ?\* ?", "", comment.strip())).replace("\n\n", "\n.PP\n")


def verbatim(code: str) -> str:
    return f".PP\n.EX\n{escape(code.strip())}\n.EE"


def main(version: str, header: str, example: str) -> None:
    opening, _, rest = Path(header).read_text().removeprefix("/*").partition("*/")
    print(f'.TH LIBGRAMSIFT 3 "" "gramsift {version}"\n.nh\n.ad l')
    print(".SH NAME\nlibgramsift \\- classify text with n\\-gram, fastText and similarity models")
    print(
        ".SH SYNOPSIS\n" + verbatim("#include <gramsift.h>\n\npkg-config --cflags --libs gramsift")
    )
    print(".SH DESCRIPTION\n" + prose(opening.partition("\n *\n")[2]))
    print(".SH INTERFACE")
    declarations = rest[rest.index("typedef") : rest.rindex("#ifdef")]
    for comment, code in re.findall(r"(?ms)(?:^/\*(.*?)\*/\n)?(.*?;)\n\n(?=\S|\Z)", declarations):
        print(verbatim(code) + (f"\n.RS\n{prose(comment)}\n.RE" if comment else ""))
    print(".SH EXAMPLE\n" + verbatim(Path(example).read_text()))
    print('.SH "SEE ALSO"\n.BR gramsift (1)')


if __name__ == "__main__":
    main(*sys.argv[1:])
