"""The demo's synthetic English-Hindi corpus, from a small model-written grammar.

A word list cannot translate it. Hindi puts the verb last and postpositions after their nouns; nouns and adjectives
change form before a postposition; verbs agree in gender and number with the subject, except that a transitive verb
in the simple past agrees with its object while the subject takes ने.
"""

import random
from dataclasses import dataclass
from functools import cache

SIZES = {"test": 500, "dev": 300, "train": 20_000}

# English singular and plural; gender; Hindi singular, plural, oblique singular and oblique plural.
PEOPLE = (
    "boy boys m लड़का लड़के लड़के लड़कों",
    "girl girls f लड़की लड़कियाँ लड़की लड़कियों",
    "man men m आदमी आदमी आदमी आदमियों",
    "woman women f औरत औरतें औरत औरतों",
    "child children m बच्चा बच्चे बच्चे बच्चों",
    "farmer farmers m किसान किसान किसान किसानों",
    "student students m छात्र छात्र छात्र छात्रों",
    "queen queens f रानी रानियाँ रानी रानियों",
    "singer singers m गायक गायक गायक गायकों",
    "actress actresses f अभिनेत्री अभिनेत्रियाँ अभिनेत्री अभिनेत्रियों",
)
# English singular and plural; gender; Hindi singular and plural.
FOOD = ("banana bananas m केला केले", "mango mangoes m आम आम", "roti rotis f रोटी रोटियाँ", "fish fish f मछली मछलियाँ")
TEXTS = ("book books f किताब किताबें", "letter letters m पत्र पत्र", "story stories f कहानी कहानियाँ")
GOODS = ("chair chairs f कुर्सी कुर्सियाँ", "shoe shoes m जूता जूते", "toy toys m खिलौना खिलौने")
# English; Hindi masculine singular, other masculine, feminine.
OF_PEOPLE = ("tall लंबा लंबे लंबी", "good अच्छा अच्छे अच्छी", "thin पतला पतले पतली", "happy खुश खुश खुश")
OF_THINGS = ("big बड़ा बड़े बड़ी", "small छोटा छोटे छोटी", "good अच्छा अच्छे अच्छी", "beautiful सुंदर सुंदर सुंदर")
PLACES = (
    ("in the house", "घर में"),
    ("in the room", "कमरे में"),
    ("in the garden", "बगीचे में"),
    ("in the village", "गाँव में"),
    ("on the roof", "छत पर"),
    ("near the river", "नदी के पास"),
    ("under the tree", "पेड़ के नीचे"),
    ("behind the school", "स्कूल के पीछे"),
)
# English base, third person, -ing and past; Hindi stem; and, for a transitive verb, its objects.
VERBS = (
    ("eat eats eating ate खा", FOOD),
    ("read reads reading read पढ़", TEXTS),
    ("write writes writing wrote लिख", TEXTS),
    ("buy buys buying bought खरीद", FOOD + GOODS),
    ("sell sells selling sold बेच", FOOD + GOODS),
    ("make makes making made बना", GOODS),
    ("run runs running ran दौड़", ()),
    ("dance dances dancing danced नाच", ()),
    ("laugh laughs laughing laughed हँस", ()),
    ("play plays playing played खेल", ()),
)
TENSES = ("present", "continuous", "past continuous", "past", "future")


@dataclass(frozen=True)
class Phrase:
    """A phrase in both languages, with what Hindi's other words must agree with."""

    english: str
    hindi: str
    feminine: bool
    plural: bool

    def agreeing(self, forms: str) -> str:
        """Choose among masculine singular, masculine plural, feminine singular and feminine plural."""
        return forms.split("|")[2 * self.feminine + self.plural]


def _noun_phrase(rng: random.Random, nouns: tuple[str, ...], adjectives: tuple[str, ...], oblique: bool) -> Phrase:
    one, many, gender, *forms = rng.choice(nouns).split()
    plural = one != many and rng.random() < 0.5  # "the fish" would not show its number
    english, hindi = [many if plural else one], [forms[2 * oblique + plural]]
    if rng.random() < 0.5:
        adjective, direct, bent, feminine = rng.choice(adjectives).split()
        english.insert(0, adjective)
        hindi.insert(0, feminine if gender == "f" else bent if plural or oblique else direct)
    return Phrase(" ".join(["the", *english]), " ".join(hindi), gender == "f", plural)


def _verb(forms: str, tense: str, subject: Phrase, thing: Phrase | None) -> tuple[str, str]:
    base, third, ing, past, stem = forms.split()
    vowel = stem.endswith("ा")
    is_, progressive = subject.agreeing("है|हैं|है|हैं"), subject.agreeing("रहा|रहे|रही|रही")
    if tense == "present":
        return base if subject.plural else third, f"{stem}{subject.agreeing('ता|ते|ती|ती')} {is_}"
    if tense == "continuous":
        return f"{'are' if subject.plural else 'is'} {ing}", f"{stem} {progressive} {is_}"
    if tense == "past continuous":
        was = subject.agreeing("था|थे|थी|थीं")
        return f"{'were' if subject.plural else 'was'} {ing}", f"{stem} {progressive} {was}"
    if tense == "past":
        return past, stem + (thing or subject).agreeing("या|ए|ई|ईं" if vowel else "ा|े|ी|ीं")
    return f"will {base}", stem + subject.agreeing("एगा|एँगे|एगी|एँगी" if vowel else "ेगा|ेंगे|ेगी|ेंगी")


def _sentence(rng: random.Random) -> tuple[str, str]:
    (forms, objects), tense = rng.choice(VERBS), rng.choice(TENSES)
    if forms.startswith("read") and tense == "past":  # "the boys read" would not show its tense
        tense = "present"
    ergative = bool(objects) and tense == "past"
    subject = _noun_phrase(rng, PEOPLE, OF_PEOPLE, oblique=ergative)
    thing = _noun_phrase(rng, objects, OF_THINGS, oblique=False) if objects else None
    english_verb, hindi_verb = _verb(forms, tense, subject, thing)
    english, hindi = [subject.english, english_verb], [hindi_verb]
    if thing:
        english.append(thing.english)
        hindi.insert(0, thing.hindi)
    if rng.random() < 0.4:
        other = _noun_phrase(rng, PEOPLE, OF_PEOPLE, oblique=True)
        preposition, postposition = rng.choice((("with", "के साथ"), ("for", "के लिए")))
        english.append(f"{preposition} {other.english}")
        hindi.insert(0, f"{other.hindi} {postposition}")
    if rng.random() < 0.5:
        place = rng.choice(PLACES)
        english.append(place[0])
        hindi.insert(0, place[1])
    hindi.insert(0, f"{subject.hindi} ने" if ergative else subject.hindi)
    return " ".join(english).capitalize() + ".", " ".join(hindi) + "।"


@cache
def demo_corpus() -> dict[str, list[tuple[str, str]]]:
    """The train, dev and test pairs. No English or Hindi sentence occurs twice among them."""
    rng, pairs = random.Random(0), dict[str, str]()
    taken = set()
    while len(pairs) < sum(SIZES.values()):
        english, hindi = _sentence(rng)
        if hindi not in taken:  # "he wrote" and "she wrote" are one sentence in Hindi
            pairs[english] = hindi
            taken.add(hindi)
    remaining = rng.sample(sorted(pairs.items()), len(pairs))
    return {split: [remaining.pop() for _ in range(size)] for split, size in SIZES.items()}
