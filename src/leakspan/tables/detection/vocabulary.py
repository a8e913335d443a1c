"""What French and English column names say about their columns."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

import polars as pl

# Not "none", which is often an answer.
_LIKE_MISSING = ("?", "-", "--", ".", "na", "n/a", "n.a.", "null", "nan", "missing", "unknown", "inconnu")


@dataclass(frozen=True)
class Topic:
    """Matches a name that holds one of `words` and none of `unless`. Both are patterns of whole words."""

    words: str
    unless: str = ""

    def __contains__(self, name: str) -> bool:
        spelt = plain_words(name)
        return _holds(spelt, self.words) and not (self.unless and _holds(spelt, self.unless))


@lru_cache(maxsize=4096)
def plain_words(name: str) -> str:
    """`Date_deNaissance` and `DATE DE NAISSANCE` both give "date de naissance"."""
    bare = "".join(char for char in unicodedata.normalize("NFKD", name) if not unicodedata.combining(char))
    return " ".join(re.findall(r"[a-z]+|[0-9]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", bare).lower()))


@lru_cache(maxsize=4096)
def _holds(spelt: str, words: str) -> bool:
    return re.search(rf"\b(?:{'|'.join(words.split()).replace('_', ' ?')})\b", spelt) is not None


_QUANTITIES = (
    "count nb nombre total has is own amount montant sum rate taux bill facture duration duree calls"
)
_THINGS = """commune ville city town country pays region departement department street rue product produit
    company societe entreprise file fichier branch agence bank banque school ecole etablis+e?ment lycee
    job metier category categorie type class plan drug model brand marque canton arrondissement"""

POSTCODE = Topic("post_codes? postal_codes? codes?_posta(?:l|ux) zip zip_code cp plz", _QUANTITIES)
FRENCH_POSTCODE = Topic("codes?_posta(?:l|ux) cp")
PHONE = Topic("phone telephone tel mobile portable gsm fax", _QUANTITIES)
SOCIAL_SECURITY = Topic("nir ssn secu securite_sociale social_security", _QUANTITIES)
NATIONAL_NUMBER = Topic(
    "nhs nino national_(?:insurance|id|number) itin tax_(?:id|number) dni nif bsn pesel personnummer "
    "codice_fiscale steuer_id",
    _QUANTITIES,
)
AMERICAN_POSTCODE, GERMAN_POSTCODE = Topic("zip zip_code"), Topic("plz")
NAME_PART = Topic(
    "^(?:first|last|middle|given|family|maiden|[flm]name|(?:vor|nach)name|apellidos?|cognome|nome)$"
)
NOTES = Topic("notes? comments? commentaires? remarks? remarques? observations? narrative free_text memo")
CARD = Topic("card_(?:number|num|no) (?:numero|num|no|n)_(?:de_)?(?:carte|cb) pan", _QUANTITIES)
BANK_ACCOUNT = Topic("iban rib", _QUANTITIES)
CODE = Topic("code insee siret siren iban bic rib", _QUANTITIES)
DATE = Topic("date dob birth_date birthday ddn", "days jours year annee age since depuis")
PERSON_NAME = Topic(
    "names? noms? prenoms? surname forename (?:first|last|full|user|given|family)_name patronyme",
    f"{_THINGS} {_QUANTITIES}",
)
ADDRESS = Topic("address adresse street rue ip", f"{_QUANTITIES} years")
KEY = Topic(
    "id identifiant identifier uuid guid matricule passport passeport login key (?:user|customer|client)id "
    "(?:numero|num|no|n|ref|code)_(?:de_)?(?:client|compte|dossier|patient|contrat) "
    "(?:customer|client|account|patient|member)_(?:number|num|no|ref|code)",
    f"{_THINGS} {_QUANTITIES}",
)
PERSON = Topic("customer client person personne patient user utilisateur member membre employee salarie")
_PEOPLE = """customer cust client person personne pers patient pat user utilisateur member membre employee emp
    salarie subject subj sujet participant respondent individual individu student eleve etudiant adherent
    assure beneficiary beneficiaire"""
_NUMBERS = "id identifiant identifier uuid guid key number numero num nbr nr no n ref code"
_ANY_PERSON, _ANY_NUMBER = (f"(?:{'|'.join(words.split())})" for words in (_PEOPLE, _NUMBERS))
PERSON_NUMBER = Topic(
    f"{_ANY_PERSON}_{_ANY_NUMBER} {_ANY_NUMBER}_(?:de_|du_)?{_ANY_PERSON} mrn ipp matricule u?subjid",
    f"{_THINGS} {_QUANTITIES} zip postal status phone telephone tel",
)
# A bare `id` may number rows, but not if it repeats.
PERSON_KEY = Topic(f"{PERSON_NUMBER.words} ^(?:id|pid|identifiant|identifier)$", PERSON_NUMBER.unless)
SETTING = Topic(
    f"""{_THINGS} post_codes? postal zip cp plz state county district area zone site store magasin shop
    hospital hopital clinic ward office bureau academie latitude longitude household menage foyer family
    famille sku item article stratum strate"""
)
BIRTH = Topic(
    "birth birth_date birth_day birth_year born naissance nee?_le dob ddn yob",
    "weight poids place lieu country pays city ville commune state departement order month mois type",
)
SEX = Topic("sexe? gender")
AGE = Topic("age agep")
MEASURE = Topic(f"{_QUANTITIES} price prix cost amt score wgt fnlwgt year annee month mois days? jours?")
SENSITIVE = Topic(
    """default defaut impayes? salary salaire income revenus? wages? balance bal solde debt dettes? savings
    epargne credit_history loan pret overdrafts? decouverts? diagnos\\w+ disease maladie pathologie health
    sante treatment traitement handicap disability religion politi\\w+ vote orientation union syndicat\\w*
    criminal casier conviction hiv vih
    icd cim dx cancer medications? pregnan\\w+ smoker fumeur"""
)
QUASI = Topic(
    """age birth\\w* born naissance nee?_le dob ddn sexe? gender genre civilite city ville town commune
    departement region state county country pays nationalit\\w+ race ethni\\w+ marital marriage
    matrimonial\\w* situation_familiale personal_status education diplome etudes job occupation profession
    metier emploi csp workclass employer employeur housing logement foreign children enfants
    height taille weight poids latitude longitude"""
)
CATEGORY = Topic(
    """sexe? gender genre education marriage marital status statut class classe label target type category
    categorie region group groupe csp race ethni\\w+ hisp cat""",
    _QUANTITIES,
)


def is_like_missing(text: pl.Series) -> pl.Series:
    """Which cells say that no value is known."""
    return pl.Series(
        [cell is not None and cell.lower() in _LIKE_MISSING for cell in text.to_list()], dtype=pl.Boolean
    )


def names_a_code(name: str) -> bool:
    """Whether digits under this name are a label and no quantity."""
    return any(name in topic for topic in (POSTCODE, PHONE, SOCIAL_SECURITY, CARD, CODE))


def names_no_person(name: str) -> bool:
    """Whether the name says that its column holds a place, a thing, a date, a quantity or a trait."""
    return any(name in topic for topic in (SETTING, DATE, MEASURE, QUASI, SENSITIVE, CATEGORY))
