"""Patterns for the ways in which a currency is written beside an amount."""

from __future__ import annotations

from axar.extraction._matching.characters import any_of

_ISO_CODES = """
    AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP BYN BYR BZD CAD CDF
    CHF CLP CNY COP CRC CUC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL GHS GIP GMD GNF GTQ GYD HKD
    HNL HRK HTG HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF KPW KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD
    MAD MDL MGA MKD MMK MNT MOP MRO MRU MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN
    PYG QAR RON RSD RUB RWF SAR SBD SCR SDG SEK SGD SHP SLE SLL SOS SRD SSP STD STN SYP SZL THB TJS TMT TND TOP TRY
    TTD TWD TZS UAH UGX USD UYU UZS VEF VES VND VUV WST XAF XCD XCG XOF XPF YER ZAR ZMW ZWG ZWL
"""
_ABBREVIATIONS = """
    Afl Ar B/ Br Bs Bs.S CF CFA CFPF Cg DA Db DT FBu FC FCFA FCFP Fdj FG Fr Ft Gs Kč KM Kr kr Ksh Kz Le lei LS MK
    MTn NAf Nfk Nu RF Rf RM RMB soʻm Lekë Rp Rs S/ SFr SR TL TSh UM USh VT zł
    грн ден дин КМ лв руб сом ریال ރ नेरू रु रू රු ብር 円 元 원
"""
_NAMES = (_ISO_CODES + _ABBREVIATIONS).split()
_ARABIC_INITIALS = r"[ء-ي]\.[ء-ي]"

SIGNS = "$¢-¥֏؋৳฿៛₠-⃀﷼"
"""The currency signs, for use inside the brackets of a pattern."""

SYMBOL = rf"(?:[A-Z]{{0,3}}[{SIGNS}](?:[A-Z]{{1,2}}(?![A-Za-z]))?)"
NAME = rf"(?:(?<![A-Za-z])(?:{any_of(_NAMES)}|F\sCFA|{_ARABIC_INITIALS})(?![A-Za-z])\.?)"
KNOWN_CURRENCY = rf"(?:{SYMBOL}|{NAME})"
# Some currencies are a single letter, which may as well be something else.
CURRENCY = rf"(?:{KNOWN_CURRENCY}|(?<![A-Za-z])[DEGKLMPQRS](?![A-Za-z]))"
