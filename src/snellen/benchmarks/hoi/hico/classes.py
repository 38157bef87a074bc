"""HICO-DET's 600 interaction classes, in their official order.

The classes are those of Chao et al., "Learning to Detect Human-Object Interactions" (WACV 2018),
as listed in F. Zhang's hicodet repository. A star marks a rare one: under 10 training pairs.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from snellen.datasets.coco_classes import COCO_NAMES
from snellen.metrics.arrays import Integers

_TABLE = """
airplane: board direct exit fly inspect load ride sit_on wash* no_interaction;
bicycle: carry hold inspect jump hop_on park push repair ride sit_on straddle walk wash*
    no_interaction;
bird: chase feed hold pet* release watch no_interaction;
boat: board drive exit inspect jump launch repair ride row sail sit_on stand_on tie wash*
    no_interaction;
bottle: carry drink_with hold inspect lick* open pour no_interaction;
bus: board direct* drive exit inspect load ride sit_on wash* wave* no_interaction;
car: board direct* drive hose inspect jump* load park ride wash no_interaction;
cat: dry* feed* hold hug kiss* pet scratch wash* chase* no_interaction;
chair: carry hold lie_on sit_on stand_on* no_interaction;
couch: carry lie_on sit_on no_interaction;
cow: feed herd hold hug* kiss* lasso milk pet ride* walk no_interaction;
dining_table: clean* eat_at sit_at no_interaction;
dog: carry dry* feed groom hold hose hug inspect kiss pet run scratch straddle train walk wash
    chase* no_interaction;
horse: feed groom hold hug jump kiss load* hop_on* pet race ride run straddle train walk wash
    no_interaction;
motorcycle: hold inspect jump hop_on* park push race ride sit_on straddle turn walk wash*
    no_interaction;
person: carry greet hold hug kiss stab* tag* teach lick* no_interaction;
potted_plant: carry hold hose* no_interaction;
sheep: carry feed herd hold hug kiss* pet ride* shear walk wash* no_interaction;
train: board drive exit* load* ride sit_on wash* no_interaction;
tv: control repair* watch no_interaction;
apple: buy* cut eat hold inspect peel pick smell* wash* no_interaction;
backpack: carry hold inspect open wear no_interaction;
banana: buy* carry cut* eat hold inspect peel pick smell* no_interaction;
baseball_bat: break carry hold sign* swing throw* wield no_interaction;
baseball_glove: hold wear no_interaction;
bear: feed hunt watch no_interaction*;
bed: clean* lie_on sit_on no_interaction;
bench: inspect lie_on sit_on no_interaction;
book: carry hold open read no_interaction;
bowl: hold stir wash* lick* no_interaction;
broccoli: cut* eat hold smell* stir* wash* no_interaction;
cake: blow carry cut eat hold light make pick_up no_interaction;
carrot: carry cook* cut eat hold peel smell* stir* wash* no_interaction;
cell_phone: carry hold read repair* talk_on text_on no_interaction*;
clock: check hold repair* set no_interaction;
cup: carry drink_with hold inspect pour sip smell fill wash* no_interaction;
donut: buy carry eat hold make pick_up smell* no_interaction;
elephant: feed hold hose* hug kiss* hop_on pet ride walk wash watch no_interaction;
fire_hydrant: hug* inspect open paint* no_interaction;
fork: hold lift stick lick* wash* no_interaction;
frisbee: block catch hold spin throw no_interaction;
giraffe: feed kiss pet ride* watch no_interaction;
hair_drier: hold operate repair* no_interaction*;
handbag: carry hold inspect* no_interaction;
hot_dog: carry cook cut* eat hold make no_interaction;
keyboard: carry clean* hold type_on no_interaction;
kite: assemble carry fly hold inspect launch pull no_interaction;
knife: cut_with hold stick wash* wield lick* no_interaction;
laptop: hold open read repair type_on no_interaction;
microwave: clean* open* operate* no_interaction;
mouse: control hold repair* no_interaction;
orange: buy* cut* eat* hold inspect* peel* pick* squeeze* wash* no_interaction;
oven: clean* hold inspect open* repair operate no_interaction;
parking_meter: check pay repair* no_interaction;
pizza: buy* carry cook cut eat hold make pick_up slide* smell* no_interaction;
refrigerator: clean* hold move* open no_interaction;
remote: hold point swing* no_interaction;
sandwich: carry cook* cut* eat hold make no_interaction;
scissors: cut_with hold open no_interaction;
sink: clean* repair wash* no_interaction;
skateboard: carry flip grind hold jump pick_up ride sit_on stand_on no_interaction;
skis: adjust* carry hold inspect jump pick_up repair* ride stand_on wear no_interaction;
snowboard: adjust* carry grind hold jump ride stand_on wear no_interaction*;
spoon: hold lick wash* sip no_interaction;
sports_ball: block carry catch dribble hit hold inspect kick pick_up serve sign* spin* throw
    no_interaction;
stop_sign: hold stand_under stop_at* no_interaction;
suitcase: carry drag hold hug* load open pack pick_up zip* no_interaction;
surfboard: carry drag* hold inspect jump* lie_on load* ride stand_on sit_on wash* no_interaction;
teddy_bear: carry hold hug kiss* no_interaction;
tennis_racket: carry hold inspect* swing no_interaction;
tie: adjust cut* hold inspect pull tie wear no_interaction;
toaster: hold* operate* repair* no_interaction*;
toilet: clean* flush* open* repair sit_on stand_on* wash* no_interaction;
toothbrush: brush_with hold wash* no_interaction;
traffic_light: install repair stand_under stop_at no_interaction;
truck: direct drive inspect load repair ride sit_on wash no_interaction;
umbrella: carry hold lose* open repair* set* stand_under no_interaction;
vase: hold make paint* no_interaction;
wine_glass: fill hold sip toast lick* wash* no_interaction;
zebra: feed* hold* pet* watch no_interaction*;
"""
_ROWS = [
    (verb.rstrip("*"), thing.rstrip(":"), verb.endswith("*"))
    for thing, *verbs in map(str.split, _TABLE.split(";")[:-1])
    for verb in verbs
]

OBJECTS = tuple(name.replace(" ", "_") for name in COCO_NAMES)
VERBS = tuple(sorted({verb for verb, _, _ in _ROWS}))
NAMES = tuple(f"{verb} {thing}" for verb, thing, _ in _ROWS)
PERSON = OBJECTS.index("person")
NO_INTERACTION = VERBS.index("no_interaction")

VERB_OF = np.array([VERBS.index(verb) for verb, _, _ in _ROWS], np.int16)
OBJECT_OF = np.array([OBJECTS.index(thing) for _, thing, _ in _ROWS], np.int16)
RARE = np.array([rare for _, _, rare in _ROWS])

_CLASS_OF = np.full((len(OBJECTS) + 1, len(VERBS) + 1), -1, np.int16)  # the last of each is for -1
_CLASS_OF[OBJECT_OF, VERB_OF] = np.arange(len(NAMES))


def class_of(objects: Integers, verbs: Integers) -> NDArray[np.int16]:
    """The class of each object and verb, or -1 where there is none."""
    return _CLASS_OF[objects, verbs]
