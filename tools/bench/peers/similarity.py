"""The benchmark's rows for the similarity methods."""
import json
import random
import subprocess
import time
from functools import cache
from pathlib import Path
from typing import Any

from corpora import Corpora, as_jsonl
from dictionaries import english
from drive import Command, timed

REFERENCES = 100_000
QUERIES = 4000
CONCEPT_ROWS = 150_000
CONCEPT_REFERENCES = 1000
ONE_CORE = ["--engine=cpu", "--threads=1"]


class Similarity:
    def __init__(self, made: Corpora) -> None:
        self.made = made

    def built(self, name: str, *arguments: str | Path) -> Path:
        path = self.made.folder / name
        if not path.exists():
            timed([self.made.gramsift, *arguments, "-o", path])
        return path

    def texts(self, name: str, texts: list[str]) -> Path:
        return self.made.file(f"{name}.jsonl", lambda: as_jsonl({"text": text} for text in texts))

    def posts(self, part: str) -> list[str]:
        return [record["text"] for record in self.made.records(f"20ng.{part}")]

    def net_seconds(self, command: Command, queries: Path) -> float:
        """Without the time to load."""
        return timed([*command, queries])[0] - timed([*command, "/dev/null"])[0]

    @cache
    def references(self) -> list[str]:
        """Each is the first half of one post and the second half of another."""
        posts, chance = self.posts("train"), random.Random(1)
        pairs = (chance.sample(posts, 2) for _ in range(REFERENCES))
        return [a[: len(a) // 2] + b[len(b) // 2 :] for a, b in pairs]

    def mixed_index(self, method: str) -> Path:
        mixed = self.made.file(
            "mixed.jsonl", lambda: as_jsonl({"text": text} for text in self.references())
        )
        return self.built(f"{method}.index", "index", f"--method={method}", mixed)

    def cosines(self) -> Path:
        return self.mixed_index("cosine")

    def concepts(self) -> Path:
        posts = self.texts("concepts", self.posts("train")[:CONCEPT_REFERENCES])
        return self.built("concept.index", "index", "--method=concept", posts)

    def lsh(self) -> float:
        """Queries a second."""
        index = self.mixed_index("lsh")
        queries = self.texts("queries", self.posts("test")[:QUERIES])
        return QUERIES / self.net_seconds(
            [self.made.gramsift, "classify", *ONE_CORE, "-m", index], queries
        )

    @cache
    def exact_search(self) -> tuple[Any, Any]:
        from sklearn.feature_extraction.text import TfidfVectorizer  # type: ignore
        from sklearn.neighbors import NearestNeighbors  # type: ignore

        words = TfidfVectorizer(sublinear_tf=True, stop_words="english")
        search = NearestNeighbors(n_neighbors=10, metric="cosine", algorithm="brute")
        search.fit(words.fit_transform(self.references()))
        return search, words.transform(self.posts("test")[: QUERIES // 4])

    def scikit_learn(self) -> float:
        """Its queries are vectors already, and come all at once."""
        search, queries = self.exact_search()
        start = time.process_time()
        search.kneighbors(queries)
        return QUERIES // 4 / (time.process_time() - start)

    @cache
    def excerpts(self) -> Path:
        stories = subprocess.check_output([self.made.gramsift, "extract", self.made.trec()])
        texts = [json.loads(line)["text"] for line in stories.splitlines()[:2000]]
        return self.built("excerpt.index", "index", "--method=excerpt", self.texts("ap", texts))

    def gtm(self) -> float:
        """Word pairs a second. Those of the matrices are counted, so shared terms are not."""
        dictionaries = self.made.file("english.txt", english)
        table = self.built("words.table", "relatedness", "--format=lines", dictionaries)
        ours, theirs = self.posts("test")[:300], self.posts("train")[:2000]
        command: Command = [
            self.made.gramsift,
            "compare",
            *ONE_CORE,
            "--method=gtm",
            f"--relatedness={table}",
        ]
        seconds = timed([*command, self.texts("ours", ours), self.texts("theirs", theirs)])[0]
        return self.word_pairs() / seconds

    @cache
    def word_pairs(self) -> int:
        import Stemmer  # type: ignore

        stemmer = Stemmer.Stemmer("english")
        stop_words = set(Path("conf/stopwords-en.txt").read_text("utf-8").split())

        def terms(text: str) -> set[str]:
            words = "".join(c if c.isalpha() else " " for c in text.lower()).split()
            return set(stemmer.stemWords([word for word in words if word not in stop_words]))

        theirs = [terms(text) for text in self.posts("train")[:2000]]
        return sum(
            (len(a) - shared) * (len(b) - shared)
            for a in map(terms, self.posts("test")[:300])
            for b in theirs
            for shared in [len(a & b)]
        )

    def trees(self) -> tuple[Path, Path]:
        """One large document, and ten."""
        chance = random.Random(1)
        words = ["".join(chance.choices("bcdfgklmnprtvz", k=6)) for _ in range(10_000)]

        def document() -> str:
            """Each sentence is a tree of eight leaves, and so of 255 rows."""
            sentences = (chance.sample(words, 8) for _ in range(CONCEPT_ROWS // 255 + 20))
            return " ".join("{} {} {}, {} {} {}, {} {}.".format(*leaves) for leaves in sentences)

        one = self.texts("tree", [document()])
        return one, self.texts("trees", [document() for _ in range(10)])

    def compare_concepts(self, *inputs: str | Path) -> float:
        return timed([self.made.gramsift, "compare", *ONE_CORE, "--method=concept", *inputs])[0]

    def concept_job_seconds(self) -> float:
        one, many = self.trees()
        return self.compare_concepts(many, one)

    def concept_seconds(self) -> tuple[float, float]:
        """To expand one document, and to fill its table's filter and probe that with another."""
        one, many = self.trees()
        # The difference is small beside the machine's noise, so each side gets its best of many.
        runs = [
            (self.compare_concepts("/dev/null", many) / 10, self.compare_concepts(many, one))
            for _ in range(9)
        ]
        expanding, whole = (min(run[side] for run in runs) for side in (0, 1))
        return expanding, (whole - 11 * expanding) / 10
