"""Whether cited values are found, and at the right one of several places: python benchmarks/documents/places.py

The true answers are the model's reply. There are three sets:

- The real invoices, on which the rules were developed. places.jsonl has, for each value that also stands somewhere in
  another role, the points on the pages at which it has its own role. It is model-labelled.
- Generated invoices, in several languages and layouts, whose right places are known.
- The receipts' totals. A place counts as right if its printed line names a total; see `names_a_total`.
"""

import json
import random
import re
import sys
from collections import Counter
from datetime import date
from decimal import Decimal
from pathlib import Path

from pydantic import BaseModel

from axar import Cited, Document, extractor
from axar.testing import ScriptedModel

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
LABELS = Path(__file__).with_suffix(".jsonl")

# The headings of a row's number, name, quantity, price, rate and amount; the labels of the sums; those of the dates.
WORDS = [
    "#|Item|Units|Unit cost|GST|Line total|Sub Total|GST|Amount payable|Received|Issued|Ordered|Pay by",
    "Nr.|Leistung|Anz.|Einzel|USt.|Gesamt|Summe netto|zzgl. USt.|Rechnungsbetrag|Anzahlung|Datum|Bestellt am|Fällig am",
    "N°|Libellé|Qté|PU HT|TVA|Total HT|Total HT|TVA|Net à payer|Réglé|Émise le|Commandé le|Échéance",
    "Lín.|Concepto|Cant.|Precio|IVA|Importe|Base imponible|Cuota IVA|Total factura|Cobrado|Fecha|Pedido|Vencimiento",
    "Riga|Descrizione|Q.tà|Prezzo|IVA|Importo|Imponibile|Imposta|Totale documento|Acconto|Data|Ordine del|Scadenza",
    "Lp.|Nazwa|Ilość|Cena netto|VAT|Wartość|Razem netto|Kwota VAT|Do zapłaty|Wpłacono|Wystawiono|Zamówiono|Termin",
    "Rad|Benämning|Antal|À-pris|Moms|Belopp|Netto|Moms|Att betala|Betalt|Fakturadatum|Orderdatum|Förfallodag",
    "Ssz.|Megnevezés|Menny.|Egységár|ÁFA|Érték|Nettó|ÁFA|Fizetendő|Előleg|Kelt|Rendelés|Határidő",
    "Α/Α|Περιγραφή|Ποσότητα|Τιμή|ΦΠΑ|Αξία|Καθαρή αξία|ΦΠΑ|Πληρωτέο|Προκαταβολή|Ημερομηνία|Παραγγελία|Λήξη",
    "番号|品名|数量|単価|税率|金額|小計|消費税|ご請求額|入金額|発行日|注文日|支払期限",
]
GOODS = ["Cable 1 m", "Router AX", "Filter 2 pack", "Paper A4", "Toner 21 XL", "Licence", "Desk lamp", "Bolt M 10"]


class Line(BaseModel):
    description: Cited[str]
    quantity: Cited[Decimal] | None = None
    unit_price: Cited[Decimal] | None = None
    tax_percent: Cited[Decimal] | None = None
    amount: Cited[Decimal] | None = None


class Invoice(BaseModel):
    issuer: Cited[str] | None = None
    invoice_number: Cited[str] | None = None
    invoice_date: Cited[date] | None = None
    due_date: Cited[date] | None = None
    vat_id: Cited[str] | None = None
    iban: Cited[str] | None = None
    subtotal: Cited[Decimal] | None = None
    tax: Cited[Decimal] | None = None
    total: Cited[Decimal] | None = None
    lines: list[Line] = []


def read(answer, source):
    model = ScriptedModel([json.dumps(answer, default=str)])
    return extractor(Invoice, model, uncited="flag", reasks=0, chunked=False).run_detailed(source)


def json_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def covers(span, point):
    page, x, y = point
    return any(box.page == page and box.left <= x <= box.right and box.top <= y <= box.bottom for box in span.boxes)


def real_invoices():
    counts = Counter()
    points = {row["id"]: row["places"] for row in json_lines(LABELS)}
    for row in json_lines(DATA / "invoices" / "labels.jsonl"):
        result = read(row["output"], Document.load(DATA / "invoices" / row["id"]))
        counts["values"] += len(result.sources)
        counts["located, with boxes"] += sum(bool(span and span.boxes) for span in result.sources.values())
        counts["doubtful"] += len(result.doubtful)
        for path, right in points[row["id"]].items():
            span = result.sources[path]
            counts["repeated"] += 1
            counts["at the right place"] += bool(span) and any(covers(span, point) for point in right)
    return counts


def generate(rng, words):
    """An answer, and its invoice as tables. A cell is a text, or a text and the path of the value that it holds."""
    *headings, subtotal, tax, total, paid, issued, ordered, due = words.split("|")
    rate = rng.choice([0, 10, 21])
    lines = []
    for name in rng.sample(GOODS, rng.randint(1, 4)):
        quantity = rng.choice([1, 1, 2, 10])
        price = Decimal(rng.choice(["1.00", "10.00", "21.00", "49.50"]))
        line = {"quantity": quantity, "unit_price": price, "tax_percent": rate, "amount": quantity * price}
        lines.append({"description": name, **line})
    net = sum(line["amount"] for line in lines)
    sums = {"subtotal": net, "tax": round(net * rate / 100, 2), "total": net + round(net * rate / 100, 2)}
    day = date(2025, 3, 21)
    days = {"invoice_date": day, "due_date": rng.choice([day, date(2025, 4, 21)])}

    dates = [(ordered, f"{day:%d.%m.%Y}")]
    dates += [(label, (f"{days[path]:%d.%m.%Y}", path)) for label, path in zip((issued, due), days, strict=True)]
    rng.shuffle(dates)
    order = rng.choice([(0, 1, 2, 3, 4, 5), (1, 2, 3, 4, 5), (2, 1, 3, 4, 5), (0, 1, 3, 2, 4, 5), (1, 4, 3, 2, 5)])
    rows = [headings]
    for at, line in enumerate(lines):
        cells = [
            (f"{value}%" if key == "tax_percent" else str(value), f"lines.{at}.{key}") for key, value in line.items()
        ]
        rows.append([str(at + 1), *cells])
    totals = [(label, (str(sums[path]), path)) for label, path in zip((subtotal, tax, total), sums, strict=True)]
    totals.append((paid, rng.choice(["0.00", str(sums["total"])])))
    tables = [side_by_side(rng, dates), [[row[at] for at in order] for row in rows], side_by_side(rng, totals)]
    return {**days, **sums, "lines": lines}, tables


def side_by_side(rng, pairs):
    """Labels stand before their values, or now and then above them."""
    return list(zip(*pairs, strict=True)) if rng.random() < 0.3 else pairs


def write(tables, layout):
    """The text of the tables, and the range of each value's cell."""
    text = ""
    ranges = {}
    for table in tables:
        for row in table:
            for cell in row:
                content, path = cell if isinstance(cell, tuple) else (cell, None)
                ranges[path] = range(len(text), len(text) + len(content))
                text += {"tabs": content + "\t", "padding": content.ljust(20), "bars": content + " | "}[layout]
            text = text.rstrip("\t |") + "\n"
        text += "\n"
    del ranges[None]
    return text, ranges


def generated_invoices():
    counts = Counter()
    rng = random.Random(16)
    for words in WORDS:
        for layout in ("tabs", "padding", "bars") * 4:
            answer, tables = generate(rng, words)
            text, ranges = write(tables, layout)
            result = read(answer, text)
            counts["doubtful"] += len(result.doubtful)
            for path, span in result.sources.items():
                figure = re.escape(re.sub(r"\.00$|%", "", text[ranges[path].start : ranges[path].stop]))
                if len(re.findall(rf"(?<![\d.]){figure}(?:\.00)?(?![\d.])", text)) > 1:
                    counts["repeated"] += 1
                    counts["at the right place"] += bool(span) and span.start in ranges[path]
    return counts


def names_a_total(line):
    """Whether a receipt's line gives what is to be paid: no subtotal, sum before tax, payment or row of a table."""
    is_total = re.search(r"TOTAL|TTL|AMOUNT|AMT|DUE|NETT|ROUND", line)
    return bool(is_total and not re.search(r"SUB|EXCL|BEFORE|PAID|TENDER|RECEIVED|CASH|QTY", line))


def receipts():
    counts = Counter()
    for row in json_lines(DATA / "receipts.jsonl"):
        text = row["layout"]
        total = re.sub(r"[^\d.]", "", row["labels"]["total"])
        lines = [line for line in text.splitlines() if re.search(rf"(?<![\d.]){re.escape(total)}(?!\d)", line)]
        # Only a total that stands on both kinds of line can be placed rightly or wrongly.
        if total and len(set(map(names_a_total, lines))) == 2:
            span = read({"total": total}, text).sources["total"]
            counts["repeated"] += 1
            if span:
                counts["at the right place"] += names_a_total(text.splitlines()[text.count("\n", 0, span.start)])
    return counts


if __name__ == "__main__":
    sets = [generated_invoices]
    if DATA.exists():
        sets = [real_invoices, generated_invoices, receipts]
    else:
        print("Skipped the real invoices and receipts: they need ../shared/data.", file=sys.stderr)
    for measure in sets:
        counts = measure()
        share = counts["at the right place"] / counts["repeated"]
        print(f"{measure.__name__}: {', '.join(f'{count} {name}' for name, count in counts.items())} ({share:.1%})")
