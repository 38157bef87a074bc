"""Small question and answer files."""

import json


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def questions(*answers, text="How many cars are there?"):
    return [
        {"question_id": number, "image": f"{number}.png", "text": text, "answer": answer}
        for number, answer in enumerate(answers)
    ]


def outputs(*said):
    return [{"question_id": number, "model_output": text} for number, text in enumerate(said)]


def write_style(folder, style, truth, said, **options):
    """Write one style's questions under `folder/q` and its answers under `folder/a`."""
    return (
        write_rows(folder / "q" / f"Benchmark_{style}.jsonl", questions(*truth, **options)),
        write_rows(folder / "a" / f"answers_Benchmark_{style}.jsonl", outputs(*said)),
    )
