"""What a label or a field's name says that a value is, in the main languages of trade."""

from __future__ import annotations

import re
import unicodedata
from enum import Enum, auto
from functools import lru_cache


class Role(Enum):
    TOTAL = auto()
    SUBTOTAL = auto()
    TAX = auto()
    RATE = auto()
    PRICE = auto()
    QUANTITY = auto()
    POSITION = auto()
    DISCOUNT = auto()
    SHIPPING = auto()
    PAID = auto()
    CHANGE = auto()
    ISSUED = auto()
    DUE = auto()
    ORDERED = auto()
    DELIVERED = auto()


# In each table the first role that fits wins, so "Total VAT" is a tax and "Total incl. VAT" a total.
# Words are in small letters without accents. A star stands for the rest of a word, and a plus for a space.
_OF_NUMBERS = [
    (Role.TOTAL, "total+price price+total prix+total precio+total gesamtpreis totaalprijs extended ext line+total"),
    (Role.QUANTITY, "qty* quantit* qte* qta* qtd* cantidad* cant menge anzahl anz aantal antal ilosc mnozstvi adet"),
    (Role.QUANTITY, "units hours hrs nights count pcs stk uds kpl maara miktar кол* 数量 數量 수량 الكمية"),
    (Role.RATE, "*tax+rate vat+rate gst+rate percent* pct taux *satz *tarief aliquota stawka sazba ставка 税率"),
    (Role.DISCOUNT, "discount* disc rabat* remise korting descuento dto desconto sconto sleva скидка 値引 折扣 할인"),
    (Role.PRICE, "*price *preis prix *prijs precio preco prezzo cena *pris hinta fiyat* rate each unit+cost p+u pu"),
    (Role.PRICE, "unitari* unitaire цена 単価 单价 單價 단가 السعر"),
    (Role.SHIPPING, "shipping freight postage delivery versand* verzend* livraison envio spedizione frete 送料 运费"),
    (Role.CHANGE, "change ruckgeld wechselgeld wisselgeld rendu cambio troco resto сдача 釣 找零"),
    (Role.TOTAL, "a+payer a+pagar da+pagare"),
    (Role.SUBTOTAL, "subtot* sub+tot* sous+total zwischensumme *netto* net neto ht htva excl* exkl* ex+vat ex+btw"),
    (Role.SUBTOTAL, "untaxed taxable before+tax pre+tax hors ohne sin+iva sem+iva bez base imponibile grondslag"),
    (Role.SUBTOTAL, "delsumma ara+toplam veroton без 小計 小计 税抜 소계 공급가액"),
    (Role.TOTAL, "incl* inkl* ttc tvac *brutto* gross grand with+tax after+tax con+iva com+iva 税込 价税合计"),
    (Role.TAX, "tax taxes taxe vat gst cgst sgst igst hst sst cst mwst ust *steuer* btw* tva iva igv moms mva alv"),
    (Role.TAX, "dph kdv ppn afa impuesto* imposto* imposta podatek ндс 税 稅 세액 부가세 *ضريبة"),
    (Role.PAID, "paid cash tender* card visa mastercard bar gegeben bezahlt betaald paye especes pagado efectivo"),
    (Role.PAID, "pagato contanti pago zaplacono оплачено 預 現金 现金"),
    (Role.TOTAL, "*total* *totaal* totalt amount amt sum *summe summa suma *betrag gesamt* *bedrag montant importe"),
    (Role.TOTAL, "importo valor wartosc razem celkem belopp yhteensa toplam tutar jumlah balance due payable to+pay"),
    (
        Role.TOTAL,
        "zu+zahlen te+betalen zaplaty att+betala итого всего сумма 合計 合计 总计 總計 金額 金额 합계 금액 *جمالي",
    ),
    (Role.POSITION, "pos position no nr lp"),
]
_OF_DATES = [
    (Role.DUE, "due payable pay+by *fallig* zahlbar zahlungsziel verval* echeance limite vencimiento vencimento"),
    (Role.DUE, "scadenza termin splatnost* forfall* forfald* erapaiva vade срок 期限 期日 到期 기한 *استحقاق"),
    (Role.ORDERED, "order* bestel* auftrag* commande pedido ordine zamowienia заказа 注文 订单"),
    (Role.DELIVERED, "deliver* ship* liefer* leistung* lever* livraison entrega consegna sprzedazy dostawy 納品"),
    (Role.ISSUED, "invoice* issue* date dated *datum rechnung* factu* fattura fatura faktura* fecha data dato emis*"),
    (Role.ISSUED, "paiva* tarih* дата 日付 発行 請求日 日期 일자 تاريخ"),
]
_OF_CODES = re.compile(r"\b(?:number|no|nr|\w*nummer|numero|ref\w*|id|tel|phone|fax|iban|page|account|customer)\b")
_UNSPACED = "\u3000"
_LONGEST_LABEL = 40


@lru_cache(maxsize=2**12)
def role_of(label: str, *, of_date: bool = False) -> Role | None:
    words = words_of(label)
    return next((role for role, pattern in _patterns(of_date) if pattern.search(words)), None)


def is_label(text: str) -> bool:
    """Whether a cell reads as the name of the value after it."""
    if len(text) > _LONGEST_LABEL:
        return False
    if text.endswith((":", "：", "#")) or _OF_CODES.search(words_of(text)):
        return True
    # Words such as "pcs", "each" and "card" are as often the data of a row.
    return role_of(text) in (Role.TOTAL, Role.SUBTOTAL, Role.TAX) or role_of(text, of_date=True) is not None


def words_of(label: str) -> str:
    """The words of a label or of a name in code, in small letters without accents, with one space between them."""
    apart = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", label)
    letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", apart.casefold().replace("ł", "l")))
    return " ".join(re.findall(r"[^\W\d_]+", unicodedata.normalize("NFC", letters)))


@lru_cache(maxsize=2)
def _patterns(of_date: bool) -> list[tuple[Role, re.Pattern[str]]]:
    table = _OF_DATES if of_date else _OF_NUMBERS
    return [(role, re.compile("|".join(map(_pattern, words.split())))) for role, words in table]


def _pattern(word: str) -> str:
    if word >= _UNSPACED:  # Chinese, Japanese and Korean, whose words touch their neighbours.
        return word
    return r"\b" + word.replace("*", r"\w*").replace("+", " ") + r"\b"
