"""What learning_loop.py has in place of your documents, and of the person who reviews them."""

import csv
import json
import random
from datetime import date, timedelta
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

NAMES = ["Alder", "Birch", "Cedar", "Dune", "Ember", "Fjord", "Grove", "Heath", "Iris", "Kestrel", "Linden", "Moor"]
TRADES = ["Foods", "Freight", "Marine", "Optics", "Print", "Textiles", "Tools"]
GOODS = ["Cable", "Crates", "Delivery", "Filters", "Labels", "Paint", "Repairs", "Storage"]


def write_invoices(folder: Path, name: str, month: int, count: int) -> None:
    """Write a month's invoices into the folder `name`, and their true values into a labels file beside that."""
    chance = random.Random(month)
    (folder / name).mkdir()
    with (folder / f"{name}.truth.jsonl").open("w") as labels:
        for number in range(count):
            text, truth = invoice(chance, date(2025, month, chance.randint(1, 28)))
            file = f"{name}/{number:03}.txt"
            (folder / file).write_text(text)
            print(json.dumps({"id": file, "output": truth}), file=labels)


def invoice(chance: random.Random, issued: date) -> tuple[str, dict[str, str]]:
    """A text and its true values. Wording and order vary, and now and then not even a person could tell."""

    def company() -> str:
        return f"{chance.choice(NAMES)} {chance.choice(TRADES)} {chance.choice(['Ltd', 'Inc', 'GmbH'])}"

    def code() -> str:
        return f"{chance.choice('ABKRS')}-{chance.randint(1000, 99999)}"

    def line(wordings: str, value: object) -> str:
        return f"{chance.choice(wordings.split('|'))} {value}".strip()

    prices = {name: chance.randint(500, 40000) / 100 for name in chance.sample(GOODS, chance.randint(2, 4))}
    total = sum(prices.values())
    deposit = chance.choice([0, 0, 0, round(total / 3)])
    truth = {"supplier": company(), "number": code(), "issued": str(issued), "amount_due": f"{total - deposit:.2f}"}
    parties = [line("|From:|Seller:|Issued by", truth["supplier"]), line("|To:|Bill to:|Customer:", company())]
    numbers = [line("Invoice|Invoice no.|Our ref.|No.", truth["number"]), line("Order|Your ref.|No.", code())]
    dates = [line("Date:|Issued|Invoice date", issued), line("Delivered|Shipped", issued - timedelta(4))]
    for pair in (parties, numbers, dates):
        if chance.random() < 0.2:
            pair.reverse()
    lines = [
        *parties,
        *numbers,
        *dates,
        *(f"{name:12}{price:8.2f}" for name, price in prices.items()),
        line("Total|Sum|Amount", f"{total:.2f}"),
    ]
    if deposit:
        lines.append(line("Deposit|Already paid|Less advance", f"{deposit:.2f}"))
        lines.append(line("Balance|To pay|Amount due", truth["amount_due"]))
    lines.append(line("Please pay by|Due", issued + timedelta(30)))
    return "\n".join(lines), truth


def play_the_reviewer(address: str, table: Path, count: int) -> None:
    """Check `count` invoices that are drawn at random, and any in doubt between them, as the review page would."""
    with table.open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    labels = map(json.loads, table.with_suffix(".truth.jsonl").read_text().splitlines())
    truths = {label["id"]: label["output"] for label in labels}
    opener = build_opener(ProxyHandler({}))  # The server is on this machine.

    def post(route: str, **body: object) -> dict:
        with opener.open(address + route, json.dumps(body).encode()) as response:
            return json.load(response)

    checked = 0
    corrections = []
    while checked < count:
        seen = post("look")
        if not seen["stop"]:
            seen = post("look", draws_more=True)
        stop, version = seen["stop"], seen["version"]
        position, is_drawn = stop
        row = rows[position]
        for field, value in truths[row["id"]].items():
            if row[field] != value:
                version = post("change", stop=stop, version=version, action="type", path=[field], text=value)["version"]
                corrections.append(f"{row['id']}  {field}: {row[field] or '(none)'} -> {value}")
        post("change", stop=stop, version=version, action="accept_all")
        checked += is_drawn

    print(f"Checked {checked} invoices that were drawn at random, and corrected {len(corrections)} values.")
    for correction in corrections[:4]:
        print(f"  {correction}")
