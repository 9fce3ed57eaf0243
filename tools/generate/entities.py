"""Prints HTML's named character references as a C table, sorted for binary search."""
from html.entities import html5


def c_string(text: str) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in text.encode()) + '"'


def main() -> None:
    names = sorted(name[:-1] for name in html5 if name.endswith(";"))
    print('#include "core/text/entity.h"\nconst struct entity entities[] = {')
    for name in names:
        print(f'{{"{name}", {c_string(html5[name + ";"])}, {int(name in html5)}}},')
    print(f"}};\nconst size_t entity_count = {len(names)};")


if __name__ == "__main__":
    main()
