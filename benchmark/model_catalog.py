"""The models for each label. The two splits share a model only if the label has no other."""

import numpy as np

from benchmark import procedural_objects
from benchmark.furniture import MeshModel, load_furniture_model

# label: (tuning models, validation models), space-separated. The suffix `*1.4` is a scale factor.
LIBRARY_MODELS = {
    "sofa": ("sc/leather_sofa cc0/sofa2 kl/mid-century-sofa", "by/sofa3 by/couch3"),
    "armchair": ("sc/armchair cc0/armchair2 by/armChair2", "sc/armchair2 cc0/winchesterArmchair"),
    "chair": ("sc/chair4 cc0/chair2 by/chair3", "sc/chair cc0/oakChair by/kitchenChair cc0/chair"),
    "office chair": ("kl/office-chair", "sc/office_chair"),
    "stool": ("cc0/stool2 sc/kitchen_stool", "by/green_stool cc0/silla2"),
    "bed": ("cc0/bed2 cc0/bed3", "sc/bed1 by/lettoCloud"),
    "table": ("sc/table4 sc/black_table", "by/table sc/wooden_table_office"),
    "coffee table": ("sc/saloon_table", "by/coffeeTable sc/coffee-table2"),
    "desk": ("by/simpleDesk by/biurko3", "cc0/lbDesk by/officeTable"),
    "nightstand": ("by/bedsideTable", "cc0/bedsideTable2"),
    "tv cabinet": ("by/tvStand", "by/tvStand"),
    "cabinet": ("by/chest", "by/dresserWithDrawers"),
    "kitchen cabinet": ("by/kitchenLowerCabinet", "cc0/lowerCabinet cc0/drawersCabinet"),
    "file cabinet": ("kl/filing-cabinet", "kl/filing-cabinet"),
    "wardrobe": ("by/wardrobe by/wardrobe2", "sc/wardrobe1 cc0/wardrobeWithSlidingDoors"),
    "bookcase": ("by/bookcase", "sc/kids_shelves"),
    "refrigerator": ("cc0/refrigerator kl/fridge", "cc0/largeFridge"),
    "stove": ("by/largeStove", "by/largeStove"),
    "range hood": ("cc0/rangeHood", "by/hood"),
    "microwave": ("by/microwave", "by/microwave"),
    "coffee machine": ("cc0/coffeeBrewer", "kl/coffee-maker"),
    "toaster": ("sc/toaster", "sc/toaster"),
    "pot": ("by/largePan", "by/largePan"),
    "teapot": ("sc/teapot", "sc/teapot"),
    "cup": ("by/coffee_cup sc/cup", "kl/coffee-mug"),
    "bottle": ("kl/red-wine-bottle-01", "sc/wine_bottle by/beer_bottle"),
    "bowl": ("sc/bowl*0.6", "sc/bowlWithFruits"),
    "vase": ("sc/vase3*0.8 sc/vase1*0.8", "sc/vase2 sc/old_jar"),
    "candle": ("sc/candle", "sc/candle"),
    "photo": ("sc/frame1*1.2", "sc/frame2*1.2"),
    "clock": ("by/clock*2.5", "by/clock*2.5"),
    "potted plant": (
        "by/spatifilum sc/ficus*1.5",
        "cc0/plant cc0/decorativePlant by/yuccaPlant*0.7",
    ),
    "small potted plant": (
        "cc0/littlePlant cc0/cactus*1.3",
        "sc/maceta*0.55 by/decorativePlant*0.7",
    ),
    "lamp": ("sc/little_lamp1 sc/desk_lamp2 by/lamp", "sc/little_lamp2 cc0/desklamp sc/desk_lamp1"),
    "floor lamp": ("sc/living_lamp*1.1", "sc/living_lamp*1.1"),
    "wall lamp": ("cc0/wallLight*0.8", "cc0/wallLight*0.8"),
    "ceiling lamp": ("by/hangingLight*0.8", "kl/hanging-restaurant-light cc0/lamp2"),
    "tv": ("cc0/led_tv*1.4", "sc/wall-flat-tv sc/tv*1.5"),
    "monitor": ("cc0/led_tv*0.7", "sc/tv*0.9"),
    "laptop": ("by/laptop", "kl/apple-ibook-2001"),
    "phone": ("by/wirelessOfficePhone3", "sc/phone"),
    "printer": ("sc/inkjet_and_scanner_printer", "sc/inkjet_and_scanner_printer"),
    "speaker": ("cc0/speaker2", "cc0/speaker3"),
    "tv remote": ("sc/tv-remote-control", "sc/tv-remote-control"),
    "water cooler": ("sc/water_cooler", "sc/water_cooler"),
    "whiteboard": ("cc0/whiteBoard*1.3", "cc0/whiteBoard*1.3"),
    "trash can": ("kl/bullet-trash-can", "cc0/dustbin"),
    "box": ("sc/cardboard-box*0.8", "sc/cardboard-box*0.8"),
    "suitcase": ("by/suitcase*0.7", "by/suitcase*0.7"),
    "teddy bear": ("cc0/teddyBear", "cc0/teddyBear"),
    "ball": ("cc0/basketball", "by/ballonFoot"),
    "shoes": ("cc0/slippers", "sc/sneakers"),
    "guitar": ("cc0/electricGuitar", "cc0/electricGuitar"),
    "fire extinguisher": ("cc0/fireExtinguisher", "cc0/fireExtinguisher"),
    "radiator": ("by/modernRadiator*1.2", "cc0/radiator"),
    "air conditioner": ("sc/internal-unity-air-conditioning",) * 2,
    "light switch": ("sc/square-switch", "sc/rounded-switch"),
    "door": ("sc/door kl/exterior-door-01", "sc/puerta kl/exterior-door-02"),
    "person": ("kl/male-01-suit", "kl/female-01-casual-clothing"),
}
PROCEDURAL_MODELS = {
    "pillow": procedural_objects.make_pillow,
    "picture": procedural_objects.make_picture,
    "carpet": procedural_objects.make_carpet,
    "book": procedural_objects.make_book,
    "window": procedural_objects.make_window,
    "focus light": procedural_objects.make_recessed_light,
    "shelf": procedural_objects.make_wall_shelf,
}


class ModelCatalog:
    """Samples the models of one split, "tuning" or "validation"."""

    def __init__(self, split: str, rng: np.random.Generator) -> None:
        self._split_index = ("tuning", "validation").index(split)
        self._rng = rng

    def sample_model(self, name: str) -> tuple[str, MeshModel]:
        """Return the ground-truth label and a random model for the catalog entry `name`."""
        if name in PROCEDURAL_MODELS:
            return name, PROCEDURAL_MODELS[name](self._rng)
        model_name, _, scale = self._rng.choice(
            LIBRARY_MODELS[name][self._split_index].split()
        ).partition("*")
        return name.removeprefix("small "), load_furniture_model(model_name, float(scale or 1))
