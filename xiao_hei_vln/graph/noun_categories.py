"""Nouns that stand for several classes: categories ("furniture") and purposes ("to sit")."""

PURPOSE_PREFIX = "something to "

# Each entry lists class labels. A label includes the classes under it in the vocabulary.
_SEATS = "chair, sofa, stool, bench, ottoman, bean bag"
_FOOD = "fruit, vegetable, bread, cake, pizza, sandwich, donut, sushi, snack bag, cereal box"
_DRINKS = "cup, glass, can, jug, teapot, carton, water cooler, water fountain, =bottle, thermos"
_LABELS_BY_CATEGORIES = {
    "furniture, piece of furniture": f"{_SEATS}, bed, table, cabinet, wardrobe, shelf, "
    "kitchen counter, kitchen island, shoe rack, coat rack, locker, chest",
    "seating": _SEATS,
    "appliance, kitchen appliance": "refrigerator, oven, microwave, dishwasher, range hood, "
    "coffee machine, kettle, toaster, blender, mixer, rice cooker, air fryer, washing machine",
    "electronic, device, electronic device": "tv, monitor, laptop, tablet, computer, phone, "
    "printer, speaker, radio, router, projector, game console, dvd player, camera, headphones",
    "decoration, decor, ornament": "picture, vase, sculpture, potted plant, flowers, candle, "
    "candle holder, tapestry, wall decal, wreath",
    "food, snack": _FOOD,
    "drink, beverage": _DRINKS,
    "instrument, musical instrument": "guitar, violin, cello, piano, drum, harp, saxophone, "
    "trumpet",
    "tool": "drill, saw, hammer, screwdriver, wrench, pliers, tape measure, shovel, rake",
    "animal, pet": "cat, dog, bird",
}
_LABELS_BY_PURPOSES = {
    "sit, rest, relax": _SEATS,
    "sleep, lie, nap, take nap": "bed, sofa, hammock",
    "drink, drink water, get water": _DRINKS,
    "eat": _FOOD,
    "read": "book, magazine, newspaper",
    "write": "pen, notebook, paper, whiteboard",
    "watch, watch tv, watch movie": "tv, projector screen",
    "work, study": "desk, workbench",
    "cook, cook food, heat food": "oven, microwave, rice cooker, air fryer",
    "wash, wash hands, wash dishes": "sink",
    "dry hands": "towel, paper towel, hand dryer",
    "throw, throw trash, throw rubbish, throw garbage, put trash, put rubbish": "trash can",
    "put, put things, put something": "table, shelf, kitchen counter",
    "store things, store something, store clothes": "cabinet, wardrobe, shelf",
    "hang coat, hang jacket, hang clothes": "coat rack, clothing rack, wardrobe, hanger",
    "keep food cold, store food": "refrigerator",
    "charge phone, charge laptop, plug": "power outlet, power strip, charger",
    "cut": "knife, scissors",
    "clean, sweep": "broom, vacuum cleaner, sponge, duster",
    "play": "toy, ball, board game, game console",
    "wear": "clothes, shoes, hat",
    "tell time, check time": "clock, watch",
}
# A label that begins with "=" excludes the classes under it: shampoo is a bottle but not a drink.
LABELS_BY_CATEGORY = {
    prefix + name: labels.split(", ")
    for prefix, table in (("", _LABELS_BY_CATEGORIES), (PURPOSE_PREFIX, _LABELS_BY_PURPOSES))
    for names, labels in table.items()
    for name in names.split(", ")
}
