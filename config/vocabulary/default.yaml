# Each key is a name that is published. All of its fields are optional:
#   prompts    phrases that the models are given for it (default: the name itself)
#   synonyms   other words for it, in questions and in a detector's fixed class list
#   is_a       broader names
#   size       least and greatest length of its longest side, in metres
#   height     least and greatest height, in metres
#   depth      least length of its shorter side from above, in metres
#   span       greatest length of its longer side from above, in metres
#   rests      where it is found, the usual place first: floor, furniture, wall, ceiling
#   shape      flat, or round from above
#   holds      other things rest within its outline, as pillows do in a sofa's
#   joins      it comes in sections, so two that touch are one, as a window's panes are
#   stands_in  names that its own base may be given
#   footprint  least length and width, in metres, to complete a side that is never seen
#   rare       needs better evidence to be detected or chosen as a name; not given to YOLO-World
#   frequency  instances in an average room, as a prior (default: 0.01, or 0.002 if rare)
#   part       not an object
#   part_of    for a part, the names that it is no evidence against, as a headboard is none against a bed
#
# The size, height, depth, span and rests priors of common indoor classes are rounded from
# percentiles (about the 10th and 95th; the 20th for depth) of the annotated boxes of ScanNet v2
# (Dai et al., CVPR 2017), without scene0000, scene0113 and scene0448, and adjusted for partial
# scans. The others are estimates.
# `rare` and `frequency` follow label counts in ScanNet and in the CMU VLA Challenge scenes;
# the frequencies of people and of street classes are estimates.

# Seats and beds
chair: {prompts: [chair, dining chair, folding chair], synonyms: seat, size: [0.55, 1.3], height: [0.5, 1.3], span: 0.9, depth: 0.45, rests: floor, holds: true, frequency: 1}
armchair: {prompts: [armchair, recliner], synonyms: [lounge chair, sofa chair], is_a: chair, size: [0.7, 1.3], height: [0.6, 1.3], rests: floor, depth: 0.45, holds: true, frequency: 0.2}
office chair: {synonyms: [desk chair, swivel chair], is_a: chair, size: [0.65, 1.4], height: [0.6, 1.4], span: 0.9, depth: 0.5, rests: floor, frequency: 0.2}
rocking chair: {is_a: chair, size: [0.8, 1.3], height: [0.8, 1.3], rests: floor, rare: true}
high chair: {is_a: chair, size: [0.8, 1.2], height: [0.8, 1.2], rests: floor, rare: true}
stool: {prompts: [stool, bar stool], size: [0.3, 1.15], height: [0.25, 1.15], span: 0.7, depth: 0.35, rests: floor, holds: true, frequency: 0.1}
ottoman: {synonyms: [pouf, footstool], size: [0.4, 1.3], height: [0.25, 0.55], depth: 0.45, rests: floor, holds: true, frequency: 0.08}
bean bag: {size: [0.7, 1.4], height: [0.4, 1], rests: floor, rare: true}
bench: {size: [0.7, 3], height: [0.3, 1], rests: floor, depth: 0.25, holds: true, frequency: 0.04}
sofa: {synonyms: [couch, settee, loveseat, futon], size: [1.3, 4.5], height: [0.55, 1.2], rests: floor, depth: 0.5, holds: true, joins: true, frequency: 0.3}
bed: {size: [1.8, 2.7], height: [0.3, 1.8], rests: floor, depth: 0.6, holds: true, joins: true, frequency: 0.2}
bunk bed: {is_a: bed, size: [1.9, 2.4], height: [1.4, 2.2], rests: floor, holds: true, rare: true}
crib: {synonyms: cot, is_a: bed, size: [1, 1.6], height: [0.7, 1.2], rests: floor, rare: true}
pillow: {prompts: [pillow, throw pillow], synonyms: cushion, size: [0.3, 0.9], height: [0.09, 0.8], depth: 0.3, rests: furniture, frequency: 0.4}
blanket: {synonyms: [quilt, duvet, comforter], size: [0.5, 2.6], depth: 0.5, rests: [furniture, floor], frequency: 0.04}
step stool: {is_a: stool, size: [0.3, 1.1], height: [0.15, 1.1], span: 0.65, rests: floor, rare: true, frequency: 0.009}
footrest: {prompts: under-desk footrest, size: [0.35, 0.7], height: [0.05, 0.3], rests: floor, rare: true, frequency: 0.009}
deck chair: {prompts: sun lounger, is_a: chair, size: [0.9, 2], height: [0.3, 1.1], rests: floor, rare: true, frequency: 0.01}
massage chair: {is_a: armchair, size: [1, 1.7], height: [0.9, 1.4], rests: floor, rare: true}
hammock: {size: [1.5, 3.5], rests: [wall, floor], rare: true}
hospital bed: {is_a: bed, size: [1.9, 2.4], height: [0.6, 1.4], rests: floor, depth: 0.7, holds: true, rare: true}
mattress: {prompts: bare mattress, is_a: bed, size: [1.8, 2.2], rests: [floor, furniture], holds: true, rare: true, frequency: 0.03}
sleeping bag: {size: [0.35, 2.2], height: [0, 0.45], rests: [floor, furniture], rare: true}
pet bed: {prompts: dog bed, size: [0.4, 1.1], height: [0.05, 0.35], rests: floor, holds: true, rare: true}
child car seat: {size: [0.5, 0.8], rests: floor, rare: true}
baby bouncer: {prompts: baby bouncer seat, size: [0.6, 0.9], rests: floor, rare: true}
playpen: {prompts: baby playpen, size: [0.9, 1.8], height: [0.55, 0.9], rests: floor, holds: true, rare: true}

# Tables and storage
table: {prompts: [table, dining table, conference table], size: [0.6, 4], height: [0.55, 1.1], rests: floor, depth: 0.45, holds: true, frequency: 0.8}
coffee table: {synonyms: tea table, is_a: table, size: [0.5, 1.7], height: [0.2, 0.65], rests: floor, depth: 0.35, holds: true, frequency: 0.2}
side table: {synonyms: end table, is_a: table, size: [0.35, 0.9], height: [0.3, 0.8], depth: 0.45, rests: floor, holds: true, frequency: 0.08}
nightstand: {synonyms: [bedside table, night stand], is_a: table, size: [0.4, 0.9], height: [0.35, 0.85], depth: 0.45, rests: floor, holds: true, frequency: 0.1}
desk: {is_a: table, size: [0.9, 3], height: [0.6, 1.4], rests: floor, depth: 0.4, holds: true, frequency: 0.3}
dressing table: {synonyms: vanity, is_a: table, size: [0.8, 1.8], height: [0.7, 1.8], rests: floor, depth: 0.3, holds: true, rare: true, frequency: 0.01}
pool table: {is_a: table, size: [1.8, 3], height: [0.7, 0.9], rests: floor, depth: 0.8, holds: true, rare: true}
cabinet: {prompts: [cabinet, sideboard], synonyms: cupboard, size: [0.55, 3], height: [0.45, 2.3], depth: 0.25, rests: [floor, wall], holds: true, frequency: 0.5}
kitchen cabinet: {prompts: [kitchen cabinet, wall-mounted kitchen cabinets], is_a: cabinet, size: [0.55, 4], height: [0.4, 2.4], rests: [floor, wall], holds: true, frequency: 0.2}
file cabinet: {prompts: filing cabinet, is_a: cabinet, size: [0.5, 1.6], height: [0.5, 1.6], depth: 0.3, rests: floor, holds: true, frequency: 0.1}
tv cabinet: {prompts: tv stand, is_a: cabinet, size: [0.8, 3], height: [0.3, 1.1], depth: 0.5, rests: floor, holds: true, frequency: 0.1}
dresser: {prompts: chest of drawers, synonyms: drawers, is_a: cabinet, size: [0.7, 2], height: [0.6, 1.5], depth: 0.5, rests: floor, holds: true, frequency: 0.1}
wardrobe: {synonyms: [closet, armoire], size: [1.5, 3.5], height: [1.5, 2.7], depth: 0.2, rests: floor, holds: true, frequency: 0.06}
locker: {size: [1.5, 3], height: [1.5, 2.2], rests: floor, rare: true}
safe: {prompts: safe box, size: [0.3, 1.2], rests: [floor, furniture], rare: true}
bookcase: {prompts: [bookcase, shelving unit], synonyms: bookshelf, is_a: shelf, size: [0.8, 4.3], height: [0.7, 2.7], depth: 0.35, rests: floor, holds: true, frequency: 0.2}
shelf: {prompts: [wall shelf, metal storage rack], synonyms: shelves, size: [0.45, 3], height: [0, 2.1], rests: [wall, floor], depth: 0.1, holds: true, frequency: 0.4}
kitchen counter: {prompts: [kitchen counter, kitchen countertop], synonyms: [counter, countertop, worktop], size: [1, 5], height: [0.03, 1.2], rests: [floor, furniture], depth: 0.3, holds: true, joins: true, frequency: 0.2}
kitchen island: {size: [1.2, 3.5], height: [0.8, 1.2], rests: floor, depth: 0.5, holds: true}
reception desk: {is_a: desk, size: [1.5, 5], height: [0.9, 1.3], rests: floor, depth: 0.4, holds: true, rare: true, frequency: 0.01}
shoe rack: {size: [0.5, 1.5], height: [0.25, 1.2], rests: floor, holds: true}
coat rack: {prompts: [coat rack, row of coat hooks], size: [0.5, 2.1], rests: [floor, wall]}
cart: {prompts: trolley cart, synonyms: trolley, size: [0.6, 1.3], height: [0.6, 1.2], depth: 0.45, rests: floor, holds: true, frequency: 0.04}
easel: {size: [1.2, 2], height: [1.2, 2], rests: floor, rare: true, frequency: 0.01}
ladder: {size: [1, 3], height: [0.9, 3], depth: 0.25, rests: floor}
bathroom vanity: {prompts: bathroom vanity cabinet, synonyms: [bathroom cabinet, sink cabinet], is_a: cabinet, size: [0.6, 2.4], height: [0.4, 1.1], rests: [floor, wall], depth: 0.3, holds: true, frequency: 0.1}
medicine cabinet: {is_a: cabinet, size: [0.35, 1.1], height: [0.3, 0.9], rests: wall, holds: true, rare: true}
display case: {prompts: glass display case, is_a: cabinet, size: [0.6, 2.5], height: [0.6, 2.2], rests: floor, holds: true, rare: true}
chest: {prompts: wooden storage trunk, size: [0.55, 1.5], height: [0.35, 0.8], rests: floor, holds: true, rare: true}
workbench: {prompts: [workbench, laboratory bench], is_a: table, size: [1.2, 4], height: [0.7, 1.3], rests: floor, depth: 0.45, holds: true, rare: true}
bar counter: {synonyms: breakfast bar, size: [1.3, 5], height: [0.9, 1.25], rests: floor, depth: 0.3, holds: true, rare: true}
changing table: {prompts: baby changing table, size: [0.7, 1.2], rests: [floor, wall], holds: true, rare: true}
ping pong table: {is_a: table, size: [1.5, 2.9], height: [0.7, 1], rests: floor, holds: true, rare: true}
foosball table: {is_a: table, size: [1.2, 1.6], height: [0.8, 1], rests: floor, rare: true, frequency: 0.007}
podium: {prompts: lectern, size: [1, 1.4], height: [1, 1.4], span: 1.1, rests: floor, holds: true, rare: true}
pedestal: {prompts: display pedestal, synonyms: plant stand, size: [0.5, 1.3], height: [0.4, 1.3], span: 0.6, rests: floor, holds: true, rare: true, frequency: 0.01}
clothing rack: {prompts: rolling garment rack, size: [1.2, 2], height: [1.2, 2], rests: floor, holds: true, rare: true}
luggage rack: {prompts: folding luggage rack, size: [0.5, 0.85], height: [0.4, 0.7], rests: floor, holds: true, rare: true}
luggage cart: {prompts: hotel luggage cart, is_a: cart, size: [1.5, 2], height: [1.5, 2], rests: floor, holds: true, rare: true}
shopping cart: {is_a: cart, size: [0.85, 1.2], height: [0.85, 1.15], rests: floor, holds: true, rare: true}
hand truck: {synonyms: dolly, size: [1, 1.5], span: 0.8, rests: floor, rare: true}
wine rack: {size: [0.3, 1.8], rests: [furniture, floor], holds: true, rare: true}
magazine rack: {size: [0.35, 1.8], rests: [floor, wall], holds: true, rare: true}
umbrella stand: {size: [0.4, 0.8], span: 0.4, rests: floor, holds: true, rare: true}
storage bin: {prompts: plastic storage bin, synonyms: [container, storage box], is_a: box, size: [0.3, 0.85], height: [0.15, 0.6], depth: 0.25, rests: [floor, furniture], frequency: 0.07}
drawer organizer: {prompts: plastic drawer unit, synonyms: organizer, size: [0.3, 1.3], rests: [floor, furniture], rare: true, frequency: 0.01}
mailbox: {prompts: [mailbox, wall of mail slots], size: [0.3, 4], rests: [wall, floor], rare: true, frequency: 0.02}
pallet: {prompts: wooden pallet, size: [0.8, 1.4], height: [0.08, 0.2], rests: floor, holds: true, rare: true}
partition: {prompts: office cubicle partition, synonyms: divider, size: [1.1, 4], height: [0.9, 2], rests: floor, shape: flat, joins: true, rare: true, frequency: 0.01}

# The building
door: {prompts: [door, closet door, glass door], size: [1.6, 2.8], height: [1.5, 2.8], span: 2.4, rests: floor, shape: flat, frequency: 0.9}
window: {size: [0.6, 4.5], height: [0.45, 3], rests: [wall, floor], shape: flat, joins: true, frequency: 0.8}
column: {prompts: pillar, size: [2, 6], height: [2, 6], span: 1.5, depth: 0.35, rests: floor, frequency: 0.1}
stairs: {prompts: staircase, size: [1.5, 7], height: [0.8, 5], depth: 0.9, rests: floor, joins: true, frequency: 0.03}
railing: {synonyms: fence, size: [1.2, 8], height: [0.7, 1.3], rests: floor, shape: flat, joins: true}
elevator: {prompts: elevator door, synonyms: lift, size: [2, 3], height: [2, 3], rests: floor, shape: flat, rare: true, frequency: 0.01}
fireplace: {size: [0.8, 2.8], height: [0.6, 2.8], rests: floor, holds: true, frequency: 0.04}
radiator: {prompts: [radiator, baseboard heater], synonyms: heater, size: [0.5, 2.8], height: [0.2, 1.5], depth: 0.15, rests: [floor, wall], frequency: 0.2}
air conditioner: {size: [0.5, 1.3], height: [0.2, 0.9], rests: [wall, floor]}
air vent: {size: [0.2, 1.2], rests: [ceiling, wall], shape: flat}
light switch: {synonyms: switch, size: [0.06, 0.23], rests: wall, shape: flat, frequency: 0.1}
power outlet: {synonyms: socket, size: [0.06, 0.2], rests: [wall, floor], shape: flat}
thermostat: {size: [0.07, 0.22], rests: wall, shape: flat}
intercom: {size: [0.12, 0.3], rests: wall, rare: true}
fire alarm: {prompts: [smoke detector, red fire alarm], size: [0.08, 0.25], rests: [ceiling, wall]}
fire extinguisher: {size: [0.35, 0.8], height: [0.35, 0.8], span: 0.35, rests: [floor, wall]}
security camera: {size: [0.1, 0.35], rests: ceiling, rare: true, frequency: 0.01}
exit sign: {is_a: sign, size: [0.2, 0.5], rests: [ceiling, wall]}
sign: {prompts: sign with text, size: [0.15, 1], rests: wall, shape: flat, frequency: 0.04}
curtain: {synonyms: drapes, size: [1, 4.5], height: [0.9, 3.5], rests: [wall, floor], frequency: 0.2}
window blind: {prompts: [window blind, venetian blinds], synonyms: blinds, size: [0.6, 4], rests: wall, shape: flat}
carpet: {prompts: [rug, carpet, bath mat, doormat], synonyms: mat, size: [0.5, 5.5], height: [0, 0.06], rests: floor, shape: flat, frequency: 0.1}
garage door: {is_a: door, size: [2.2, 5.5], height: [1.9, 3.5], rests: floor, shape: flat, rare: true}
baby gate: {prompts: baby safety gate, size: [0.7, 1.5], height: [0.6, 1.1], rests: floor, shape: flat, rare: true}
escalator: {size: [3, 15], height: [0.9, 7], rests: floor, rare: true}
turnstile: {size: [0.9, 1.8], height: [0.9, 1.3], rests: floor, rare: true}
handrail: {prompts: wall-mounted handrail, is_a: railing, size: [0.7, 4], rests: wall, rare: true}
skylight: {is_a: window, size: [0.5, 3], rests: ceiling, rare: true}
electrical panel: {prompts: circuit breaker panel, synonyms: fuse box, size: [0.3, 1.8], rests: wall, rare: true}
utility meter: {prompts: [electricity meter, gas meter], size: [0.15, 0.5], rests: wall, rare: true}
water heater: {prompts: water heater tank, synonyms: boiler, size: [0.6, 1.9], span: 0.9, rests: [floor, wall], rare: true}
wood stove: {prompts: wood-burning stove, is_a: fireplace, size: [0.5, 1.3], rests: floor, rare: true}
sprinkler: {prompts: ceiling fire sprinkler, size: [0.04, 0.15], rests: ceiling, rare: true}
fire hose: {prompts: fire hose reel, size: [0.5, 1.1], rests: wall, rare: true, frequency: 0.01}
first aid kit: {size: [0.18, 0.5], rests: [wall, furniture], rare: true}
defibrillator: {prompts: AED defibrillator cabinet, size: [0.25, 0.5], rests: wall, rare: true}
emergency light: {prompts: twin-head emergency light, size: [0.2, 0.45], rests: [wall, ceiling], rare: true}
card reader: {prompts: door access keypad, size: [0.07, 0.2], rests: wall, rare: true}
elevator button: {prompts: elevator call button panel, size: [0.1, 0.5], rests: wall, shape: flat, rare: true}
doorbell: {size: [0.05, 0.16], rests: wall, rare: true}
door stop: {prompts: door stop wedge, size: [0.06, 0.18], rests: floor, rare: true}
water fountain: {prompts: drinking fountain, size: [0.35, 1.1], rests: [wall, floor], rare: true, frequency: 0.007}
wet floor sign: {prompts: yellow wet floor sign, is_a: sign, size: [0.55, 0.95], rests: floor, rare: true}
stanchion: {prompts: queue barrier post, size: [0.85, 1.1], height: [0.85, 1.1], span: 0.45, rests: floor, rare: true}
atm: {prompts: ATM cash machine, size: [1.2, 2], rests: floor, rare: true}
kiosk: {prompts: self-service touchscreen kiosk, size: [1.1, 2], height: [1.1, 2], rests: floor, rare: true}

# Lights
lamp: {prompts: [table lamp, desk lamp, lampshade], synonyms: light, size: [0.25, 1], height: [0.2, 1], depth: 0.15, rests: furniture, frequency: 0.3}
floor lamp: {synonyms: standing lamp, is_a: lamp, size: [1.1, 2.3], height: [1.1, 2.3], span: 1.2, rests: floor}
wall lamp: {prompts: [wall sconce, wall lamp], is_a: lamp, size: [0.15, 0.7], rests: wall, frequency: 0.04}
ceiling lamp: {prompts: [pendant light, ceiling lamp, chandelier, hanging lampshade, fluorescent ceiling light], synonyms: ceiling light, is_a: lamp, size: [0.25, 2], height: [0.02, 1.6], rests: ceiling, frequency: 0.1}
focus light: {prompts: [recessed ceiling light, round ceiling downlight], synonyms: spot light, size: [0.06, 0.3], height: [0, 0.1], rests: ceiling, shape: flat, frequency: 0.1}
ceiling fan: {is_a: fan, size: [0.8, 1.6], height: [0.15, 0.7], rests: ceiling}
lantern: {size: [0.2, 0.8], rests: [floor, furniture], rare: true, frequency: 0.03}
candle: {prompts: [candle, candlestick with a candle], size: [0.06, 0.5], span: 0.2, rests: furniture, shape: round, frequency: 0.04}
candle holder: {prompts: empty candle holder, size: [0.1, 0.6], rests: furniture}
string lights: {size: [0.8, 5], rests: [wall, ceiling], rare: true}
neon sign: {is_a: sign, size: [0.3, 1.5], rests: wall, shape: flat, rare: true}
ring light: {is_a: lamp, size: [0.25, 2], rests: [furniture, floor], rare: true}
lava lamp: {is_a: lamp, size: [0.3, 0.5], span: 0.2, rests: furniture, rare: true}
flashlight: {size: [0.1, 0.35], rests: furniture, rare: true}
light bulb: {prompts: bare light bulb, size: [0.06, 0.16], rests: [furniture, ceiling], rare: true}

# Decoration
picture: {prompts: [framed picture, painting, framed art print, framed photograph on a wall, poster on a wall], synonyms: [poster, artwork, drawing], size: [0.25, 2.4], rests: [wall, furniture], shape: flat, frequency: 0.5}
photo: {prompts: photo frame, is_a: picture, size: [0.12, 0.33], height: [0.1, 0.33], rests: furniture, frequency: 0.06}
mirror: {size: [0.4, 2.3], rests: [wall, floor], shape: flat, frequency: 0.2}
clock: {prompts: [clock, alarm clock], size: [0.1, 0.8], rests: [wall, furniture], frequency: 0.1}
whiteboard: {synonyms: dry erase board, size: [0.6, 3.8], rests: [wall, floor], frequency: 0.2}
notice board: {prompts: cork notice board, synonyms: bulletin board, size: [0.5, 4], rests: wall, shape: flat, frequency: 0.04}
map: {prompts: wall map, size: [0.6, 3], rests: wall, shape: flat, rare: true, frequency: 0.01}
calendar: {prompts: wall calendar, size: [0.2, 0.75], rests: wall, shape: flat, rare: true, frequency: 0.01}
dartboard: {size: [0.4, 0.6], rests: wall, shape: flat, rare: true}
projector screen: {size: [1.5, 4], rests: wall, shape: flat}
potted plant: {prompts: [potted plant, cactus in a pot], synonyms: [plant, houseplant], size: [0.12, 2.5], rests: [floor, furniture], shape: round, stands_in: [vase, pot, bowl, trash can], frequency: 0.2}
flowers: {prompts: bouquet of flowers, synonyms: bouquet, size: [0.2, 0.9], rests: furniture, shape: round, frequency: 0.04}
christmas tree: {size: [1, 2.6], rests: floor, shape: round, rare: true}
vase: {prompts: [vase, ceramic vase], size: [0.12, 0.9], height: [0.1, 0.9], span: 0.5, rests: [furniture, floor], shape: round, frequency: 0.1}
sculpture: {prompts: [sculpture, figurine], synonyms: statue, size: [0.1, 1.8], rests: [furniture, floor]}
trophy: {size: [0.15, 0.5], rests: furniture, rare: true}
globe: {size: [0.2, 0.6], rests: furniture, shape: round, rare: true}
aquarium: {size: [0.4, 1.8], rests: furniture, rare: true}
birdcage: {size: [0.3, 1], rests: [furniture, floor], rare: true}
hookah: {size: [0.4, 1], rests: [furniture, floor], rare: true, frequency: 0.01}
folding screen: {size: [1.5, 3], height: [1.4, 2.2], rests: floor, rare: true, frequency: 0.01}
blackboard: {prompts: chalkboard, size: [0.8, 5.5], rests: [wall, floor], shape: flat, frequency: 0.04}
flip chart: {prompts: flip chart pad on a stand, size: [1, 2], rests: floor, rare: true}
tapestry: {prompts: fabric wall tapestry, synonyms: wall hanging, size: [0.6, 2.5], rests: wall, shape: flat, rare: true}
flag: {size: [0.3, 2.5], rests: [wall, floor], rare: true}
banner: {prompts: printed banner, is_a: sign, size: [0.8, 3], rests: [wall, floor], shape: flat, rare: true}
wreath: {size: [0.25, 0.8], rests: wall, rare: true}
wall decal: {prompts: wall sticker decal, size: [0.3, 2.5], rests: wall, shape: flat, rare: true, frequency: 0.01}
mask: {prompts: decorative mask, size: [0.18, 0.7], rests: [wall, furniture], rare: true}
antlers: {prompts: mounted deer antlers, size: [0.4, 1.2], rests: wall, rare: true}
crucifix: {size: [0.15, 0.8], rests: [wall, furniture], rare: true}
dreamcatcher: {size: [0.2, 0.8], rests: wall, rare: true}
wind chime: {size: [0.3, 1], rests: ceiling, rare: true}
balloon: {prompts: party balloon, size: [0.2, 0.6], rests: [ceiling, furniture, floor], rare: true}
gift: {prompts: wrapped gift box, is_a: box, size: [0.12, 0.6], rests: [furniture, floor], rare: true}
flower pot: {prompts: empty flower pot, synonyms: planter, size: [0.1, 0.6], rests: [furniture, floor], shape: round, rare: true}
terrarium: {prompts: glass terrarium, size: [0.15, 0.6], rests: furniture, rare: true}
grandfather clock: {is_a: clock, size: [1.7, 2.3], height: [1.7, 2.3], span: 0.7, rests: floor, rare: true}
hourglass: {size: [0.1, 0.35], rests: furniture, shape: round, rare: true}
snow globe: {size: [0.08, 0.2], rests: furniture, shape: round, rare: true}
model ship: {size: [0.2, 1], rests: furniture, rare: true}
seashell: {size: [0.06, 0.3], rests: furniture, rare: true}
piggy bank: {size: [0.1, 0.25], rests: furniture, rare: true}
reed diffuser: {size: [0.15, 0.35], rests: furniture, rare: true}
bookend: {size: [0.1, 0.25], rests: furniture, rare: true}
mannequin: {size: [0.7, 2], span: 0.7, rests: floor, rare: true}
pumpkin: {size: [0.15, 0.5], rests: [furniture, floor], shape: round, rare: true}
tablecloth: {is_a: table, size: [0.8, 3], rests: [furniture, floor], holds: true, rare: true, frequency: 0.03}
placemat: {size: [0.3, 0.5], height: [0, 0.02], rests: furniture, shape: flat, rare: true, frequency: 0.01}
coaster: {prompts: drink coaster, size: [0.08, 0.13], height: [0, 0.02], rests: furniture, shape: flat, rare: true}

# Electronics
tv: {prompts: [television, flat screen tv], is_a: screen, size: [0.55, 2.2], height: [0.35, 1.3], rests: [furniture, wall], shape: flat, frequency: 0.1}
monitor: {prompts: computer monitor, is_a: screen, size: [0.4, 0.9], height: [0.28, 0.6], depth: 0.15, rests: furniture, frequency: 0.3}
laptop: {is_a: screen, size: [0.27, 0.5], height: [0, 0.32], depth: 0.3, rests: furniture, frequency: 0.06}
tablet: {prompts: tablet computer, size: [0.18, 0.33], rests: furniture}
computer: {prompts: computer tower, size: [0.3, 0.65], depth: 0.2, rests: [floor, furniture], frequency: 0.1}
keyboard: {prompts: computer keyboard, size: [0.28, 0.55], height: [0, 0.09], depth: 0.2, rests: furniture, frequency: 0.1}
mouse: {prompts: computer mouse, size: [0.07, 0.17], height: [0, 0.07], rests: furniture, frequency: 0.03}
printer: {synonyms: scanner, size: [0.35, 1.2], height: [0.12, 1.2], depth: 0.4, rests: [furniture, floor], frequency: 0.07}
phone: {prompts: [telephone, cordless phone, smartphone], synonyms: [cell phone, mobile phone], size: [0.12, 0.38], rests: [furniture, wall], frequency: 0.1}
tv remote: {prompts: remote control, synonyms: remote, size: [0.12, 0.25], height: [0, 0.05], rests: furniture, frequency: 0.07}
speaker: {prompts: loudspeaker, size: [0.15, 1.3], height: [0.08, 1.3], rests: [floor, furniture], frequency: 0.04}
radio: {size: [0.15, 0.5], rests: furniture, rare: true}
record player: {size: [0.35, 0.55], rests: furniture, rare: true}
dvd player: {synonyms: dvd, size: [0.3, 0.5], height: [0, 0.12], rests: furniture, rare: true, frequency: 0.06}
game console: {size: [0.25, 0.45], rests: furniture, rare: true}
game controller: {size: [0.12, 0.2], rests: furniture, rare: true}
router: {prompts: wifi router, size: [0.15, 0.35], rests: furniture, rare: true}
projector: {size: [0.2, 0.6], rests: [ceiling, furniture]}
headphones: {size: [0.15, 0.28], rests: furniture}
camera: {size: [0.09, 0.25], rests: furniture, rare: true, frequency: 0.04}
microphone: {size: [0.15, 0.4], rests: furniture, rare: true}
calculator: {size: [0.1, 0.22], rests: furniture, rare: true}
fan: {prompts: [electric fan, tower fan], size: [0.25, 1.5], depth: 0.2, rests: [floor, furniture], frequency: 0.04}
vacuum cleaner: {size: [0.35, 1.3], rests: floor}
air purifier: {size: [0.4, 0.9], rests: floor, rare: true}
iron: {prompts: clothes iron, size: [0.22, 0.35], rests: furniture, rare: true}
sewing machine: {size: [0.3, 0.55], rests: furniture, rare: true}
copier: {prompts: office photocopier, synonyms: copy machine, is_a: printer, size: [0.9, 1.6], height: [0.9, 1.35], depth: 0.65, rests: floor, frequency: 0.05}
shredder: {prompts: paper shredder, size: [0.35, 0.9], rests: floor, rare: true}
laminator: {prompts: laminating machine, size: [0.3, 0.55], rests: furniture, rare: true}
typewriter: {size: [0.3, 0.5], rests: furniture, rare: true}
cash register: {size: [0.3, 0.55], rests: furniture, rare: true}
card terminal: {prompts: card payment terminal, size: [0.12, 0.22], rests: furniture, rare: true}
barcode scanner: {prompts: handheld barcode scanner, size: [0.12, 0.22], rests: furniture, rare: true}
server rack: {size: [0.8, 2.3], span: 1.3, rests: floor, holds: true, rare: true}
network switch: {prompts: ethernet network switch, size: [0.2, 0.5], height: [0, 0.1], rests: furniture, rare: true}
hard drive: {prompts: external hard drive, size: [0.09, 0.22], rests: furniture, rare: true}
power strip: {synonyms: extension cord, size: [0.2, 0.5], rests: [floor, furniture]}
charger: {prompts: power adapter, size: [0.04, 0.18], rests: [furniture, floor, wall], rare: true}
webcam: {is_a: camera, size: [0.05, 0.14], rests: furniture, rare: true}
tripod: {prompts: camera tripod, size: [0.3, 1.8], rests: floor, rare: true}
conference phone: {prompts: conference speakerphone, is_a: phone, size: [0.18, 0.4], height: [0, 0.1], rests: furniture, rare: true}
walkie talkie: {size: [0.12, 0.3], rests: furniture, rare: true}
soundbar: {is_a: speaker, size: [0.5, 1.3], height: [0.04, 0.15], rests: [furniture, wall], rare: true}
amplifier: {prompts: [guitar amplifier, stereo receiver], size: [0.3, 0.8], rests: [floor, furniture], rare: true}
mixing console: {prompts: audio mixing console, size: [0.3, 1.5], rests: furniture, rare: true}
vr headset: {size: [0.17, 0.32], rests: furniture, rare: true}
mouse pad: {size: [0.2, 0.9], height: [0, 0.02], rests: furniture, shape: flat, rare: true, frequency: 0.01}
drone: {prompts: quadcopter drone, size: [0.15, 0.7], rests: [furniture, floor], rare: true}
robot vacuum: {is_a: vacuum cleaner, size: [0.3, 0.4], height: [0.06, 0.13], rests: floor, shape: round, rare: true}
space heater: {prompts: portable space heater, size: [0.25, 0.8], rests: floor, rare: true}
humidifier: {size: [0.2, 0.5], rests: [furniture, floor], rare: true}
arcade machine: {prompts: arcade cabinet, size: [1.5, 2], height: [1.5, 2], rests: floor, rare: true}

# Kitchen
refrigerator: {prompts: [refrigerator, mini fridge], synonyms: fridge, size: [0.6, 2.2], height: [0.5, 2.2], span: 1.25, depth: 0.25, rests: floor, frequency: 0.1}
oven: {size: [0.5, 1.2], height: [0.35, 1.2], rests: [furniture, floor]}
stove: {prompts: kitchen stove, synonyms: cooker, is_a: oven, size: [0.6, 1.3], height: [0.75, 1.2], depth: 0.7, rests: floor, holds: true, frequency: 0.06}
microwave: {size: [0.38, 0.8], height: [0.22, 0.48], rests: [furniture, wall], depth: 0.15, frequency: 0.09}
range hood: {size: [0.55, 1.3], height: [0.1, 1.3], rests: wall, frequency: 0.04}
dishwasher: {size: [0.6, 0.95], height: [0.6, 0.95], rests: floor}
sink: {prompts: [sink, kitchen sink, bathroom sink], synonyms: washbasin, size: [0.35, 1.3], height: [0.03, 1], depth: 0.35, rests: [furniture, wall, floor], frequency: 0.3}
tap: {prompts: faucet, size: [0.1, 0.5], rests: [furniture, wall]}
coffee machine: {prompts: [coffee machine, coffee maker, espresso machine], size: [0.25, 0.75], height: [0.22, 0.75], depth: 0.15, rests: furniture, frequency: 0.04}
kettle: {size: [0.18, 0.33], height: [0.15, 0.33], rests: furniture, shape: round}
toaster: {size: [0.2, 0.42], height: [0.14, 0.28], rests: furniture}
blender: {size: [0.3, 0.5], rests: furniture, shape: round, rare: true}
mixer: {prompts: stand mixer, size: [0.3, 0.45], rests: furniture, rare: true}
rice cooker: {size: [0.25, 0.42], rests: furniture, rare: true}
kitchen scale: {size: [0.15, 0.3], rests: furniture, rare: true}
water cooler: {size: [0.6, 1.6], height: [0.6, 1.6], span: 0.55, rests: floor, frequency: 0.04}
vending machine: {size: [1.6, 2.1], height: [1.6, 2.1], rests: floor, rare: true, frequency: 0.01}
pot: {prompts: cooking pot, size: [0.18, 0.5], rests: furniture, shape: round}
pan: {prompts: frying pan, size: [0.3, 0.55], height: [0, 0.14], rests: furniture}
teapot: {size: [0.15, 0.3], height: [0.1, 0.3], rests: furniture, shape: round}
jug: {synonyms: pitcher, size: [0.18, 0.32], rests: furniture, shape: round, rare: true}
cup: {prompts: [cup, coffee mug, paper cup], synonyms: [mug, coffee cup], size: [0.07, 0.16], height: [0.05, 0.16], rests: furniture, shape: round, frequency: 0.1}
glass: {prompts: [drinking glass, wine glass], size: [0.08, 0.24], span: 0.13, rests: furniture, shape: round, frequency: 0.06}
bottle: {prompts: [bottle, wine bottle], size: [0.15, 0.38], height: [0.13, 0.38], span: 0.16, rests: furniture, shape: round, frequency: 0.07}
can: {prompts: [soda can, tin can], size: [0.09, 0.18], rests: furniture, shape: round}
jar: {size: [0.08, 0.3], rests: furniture, shape: round}
bowl: {prompts: [bowl, bowl of fruit], size: [0.12, 0.45], height: [0.03, 0.22], rests: furniture, shape: round, frequency: 0.06}
plate: {synonyms: dish, size: [0.15, 0.35], height: [0, 0.05], rests: furniture, shape: round, frequency: 0.07}
tray: {size: [0.25, 0.7], height: [0, 0.1], rests: furniture, holds: true, frequency: 0.07}
cutting board: {size: [0.25, 0.55], rests: furniture}
knife rack: {prompts: knife block, size: [0.2, 0.4], rests: furniture}
dish rack: {size: [0.35, 0.6], rests: furniture}
bread box: {size: [0.3, 0.5], rests: furniture, rare: true}
food container: {prompts: plastic food container, size: [0.12, 0.4], rests: furniture}
paper towel: {prompts: paper towel roll, size: [0.2, 0.35], rests: furniture, shape: round}
salt shaker: {size: [0.06, 0.18], rests: furniture, shape: round, rare: true}
knife: {size: [0.15, 0.38], height: [0, 0.04], rests: furniture, rare: true, frequency: 0.01}
fork: {size: [0.14, 0.23], height: [0, 0.04], rests: furniture, rare: true, frequency: 0.01}
spoon: {size: [0.12, 0.33], height: [0, 0.04], rests: furniture, rare: true, frequency: 0.01}
chopsticks: {size: [0.18, 0.28], height: [0, 0.04], rests: furniture, rare: true, frequency: 0.03}
fruit: {prompts: [apple, banana, orange, lemon, bunch of grapes, pineapple], size: [0.06, 0.3], rests: furniture, rare: true}
bread: {size: [0.12, 0.5], rests: furniture, rare: true, frequency: 0.01}
cake: {size: [0.15, 0.4], rests: furniture, rare: true}
pizza: {size: [0.2, 0.45], rests: furniture, rare: true}
sandwich: {size: [0.1, 0.25], rests: furniture, rare: true}
cooktop: {synonyms: hob, is_a: stove, size: [0.3, 0.95], height: [0, 0.12], rests: furniture, holds: true, rare: true}
freezer: {prompts: chest freezer, is_a: refrigerator, size: [0.8, 1.9], height: [0.75, 1], rests: floor, rare: true}
toaster oven: {is_a: oven, size: [0.35, 0.55], height: [0.2, 0.4], rests: furniture, rare: true, frequency: 0.007}
air fryer: {size: [0.28, 0.42], rests: furniture, rare: true}
food processor: {size: [0.25, 0.45], rests: furniture, rare: true}
juicer: {size: [0.2, 0.45], rests: furniture, rare: true}
waffle maker: {size: [0.2, 0.4], rests: furniture, rare: true}
coffee grinder: {size: [0.15, 0.45], rests: furniture, rare: true}
coffee pot: {prompts: [glass coffee carafe, french press, moka pot], size: [0.15, 0.3], rests: furniture, shape: round, rare: true, frequency: 0.01}
soda maker: {prompts: sparkling water maker, size: [0.35, 0.48], rests: furniture, rare: true}
ice bucket: {size: [0.15, 0.3], rests: furniture, shape: round, rare: true}
cooler: {prompts: picnic cooler box, size: [0.35, 0.9], rests: floor, rare: true}
thermos: {prompts: thermos flask, is_a: bottle, size: [0.18, 0.4], rests: furniture, shape: round, rare: true}
water jug: {prompts: five gallon water bottle, is_a: bottle, size: [0.35, 0.55], rests: [floor, furniture], shape: round, rare: true}
baby bottle: {is_a: bottle, size: [0.12, 0.24], rests: furniture, shape: round, rare: true}
carton: {prompts: milk carton, size: [0.1, 0.28], rests: furniture, rare: true}
egg carton: {size: [0.15, 0.32], height: [0, 0.1], rests: furniture, rare: true}
cereal box: {is_a: box, size: [0.2, 0.36], rests: furniture, rare: true}
pizza box: {is_a: box, size: [0.28, 0.5], height: [0, 0.15], rests: furniture, rare: true}
snack bag: {prompts: bag of chips, size: [0.12, 0.4], rests: furniture, rare: true}
spice rack: {size: [0.2, 0.6], rests: [furniture, wall], holds: true, rare: true}
pepper mill: {size: [0.1, 0.35], span: 0.1, rests: furniture, shape: round, rare: true}
utensil holder: {prompts: crock of kitchen utensils, size: [0.18, 0.4], rests: furniture, shape: round, rare: true}
spatula: {size: [0.22, 0.38], rests: [furniture, wall], rare: true}
ladle: {is_a: spoon, size: [0.22, 0.38], rests: [furniture, wall], rare: true}
whisk: {size: [0.2, 0.35], rests: [furniture, wall], rare: true}
tongs: {prompts: kitchen tongs, size: [0.2, 0.4], rests: [furniture, wall], rare: true}
rolling pin: {size: [0.25, 0.5], rests: furniture, rare: true}
grater: {prompts: cheese grater, size: [0.15, 0.3], rests: furniture, rare: true}
colander: {size: [0.2, 0.38], rests: furniture, shape: round, rare: true}
baking sheet: {is_a: tray, size: [0.3, 0.55], height: [0, 0.07], rests: furniture, rare: true}
mortar: {prompts: mortar and pestle, size: [0.1, 0.22], rests: furniture, rare: true}
cake stand: {size: [0.2, 0.4], rests: furniture, shape: round, rare: true}
oven mitt: {size: [0.18, 0.38], rests: [furniture, wall], rare: true}
apron: {is_a: clothes, size: [0.6, 1.1], rests: wall, rare: true}
napkin: {prompts: folded napkin, size: [0.1, 0.4], rests: furniture, rare: true}
napkin holder: {size: [0.1, 0.22], rests: furniture, rare: true}
sponge: {size: [0.07, 0.18], rests: furniture, rare: true}
vegetable: {prompts: [tomato, carrot, broccoli, onion, potato], size: [0.05, 0.35], rests: furniture, rare: true}
donut: {size: [0.07, 0.13], rests: furniture, rare: true}
sushi: {size: [0.05, 0.35], rests: furniture, rare: true, frequency: 0.01}
menu: {prompts: restaurant menu, size: [0.18, 0.4], rests: furniture, rare: true}

# Bathroom and laundry
toilet: {size: [0.55, 1], height: [0.35, 1.1], span: 0.85, depth: 0.4, rests: floor, frequency: 0.2}
urinal: {size: [0.5, 1], rests: wall}
bidet: {size: [0.45, 0.7], rests: floor, rare: true}
bathtub: {size: [1.2, 2.2], height: [0.35, 0.8], depth: 0.75, rests: floor, holds: true, frequency: 0.08}
shower: {prompts: [shower stall, glass shower door], size: [1.4, 2.5], height: [1.3, 2.5], depth: 0.65, rests: floor, holds: true, frequency: 0.04}
shower head: {size: [0.1, 0.45], rests: wall}
towel: {prompts: [towel, hanging towel, folded towels], size: [0.22, 1.4], rests: [wall, furniture], frequency: 0.2}
towel rack: {size: [0.4, 1.3], rests: wall, holds: true}
toilet paper: {prompts: toilet paper roll, size: [0.09, 0.3], rests: [wall, furniture, floor], frequency: 0.2}
toilet brush: {size: [0.3, 0.5], rests: floor}
soap: {prompts: [bar of soap, hand soap pump bottle], synonyms: soap bottle, size: [0.06, 0.24], rests: furniture}
toothbrush: {size: [0.14, 0.24], rests: furniture, rare: true}
hair dryer: {synonyms: hair drier, size: [0.15, 0.35], rests: [furniture, wall], rare: true, frequency: 0.01}
hand dryer: {size: [0.22, 0.4], rests: wall, rare: true, frequency: 0.03}
washing machine: {prompts: [washing machine, tumble dryer], synonyms: [dryer, washer, clothes dryer], size: [0.8, 1.3], height: [0.8, 1.3], depth: 0.7, rests: floor, holds: true, frequency: 0.04}
laundry basket: {prompts: [laundry basket, laundry hamper], synonyms: hamper, is_a: basket, size: [0.45, 0.8], depth: 0.35, rests: floor, frequency: 0.06}
ironing board: {size: [1.1, 1.6], rests: floor}
broom: {size: [0.8, 1.6], rests: floor}
bucket: {size: [0.25, 0.45], rests: floor, shape: round, frequency: 0.03}
mop: {is_a: broom, size: [0.8, 1.6], rests: floor, rare: true}
shower curtain: {is_a: curtain, size: [1.1, 2.2], height: [1.1, 2.2], rests: [wall, floor], frequency: 0.09}
shower tap: {prompts: shower control valve, is_a: tap, size: [0.1, 0.4], rests: wall, rare: true, frequency: 0.03}
shower caddy: {size: [0.25, 0.7], rests: wall, holds: true, rare: true}
curtain rod: {synonyms: shower curtain rod, size: [0.6, 3.5], height: [0, 0.15], rests: [wall, ceiling], rare: true, frequency: 0.02}
grab bar: {prompts: bathroom grab bar, size: [0.35, 1.3], rests: wall}
bathroom stall: {prompts: public toilet stall, size: [1.2, 2.6], height: [1.1, 2.2], depth: 0.25, rests: [floor, wall], holds: true, joins: true, rare: true, frequency: 0.04}
soap dispenser: {prompts: [wall-mounted soap dispenser, hand sanitizer dispenser], is_a: soap, size: [0.15, 0.35], rests: [wall, furniture], frequency: 0.06}
soap dish: {size: [0.09, 0.22], rests: [furniture, wall], holds: true, frequency: 0.04}
paper towel dispenser: {size: [0.28, 0.55], rests: wall, frequency: 0.08}
toilet paper dispenser: {prompts: commercial toilet paper dispenser, is_a: toilet paper, size: [0.25, 0.7], rests: wall, rare: true, frequency: 0.02}
toilet paper holder: {prompts: empty toilet paper holder, size: [0.12, 0.7], rests: [wall, floor], holds: true, rare: true, frequency: 0.009}
toilet seat cover dispenser: {size: [0.35, 0.5], rests: wall, rare: true, frequency: 0.02}
flush plate: {prompts: toilet flush plate, size: [0.15, 0.3], rests: wall, shape: flat, rare: true}
floor drain: {size: [0.08, 0.3], height: [0, 0.02], rests: floor, shape: flat, rare: true}
plunger: {prompts: toilet plunger, size: [0.3, 0.6], span: 0.25, rests: floor}
potty: {prompts: toddler potty, size: [0.25, 0.45], rests: floor, rare: true}
scale: {prompts: bathroom scale, size: [0.26, 0.45], height: [0, 0.12], rests: floor}
shampoo: {prompts: shampoo bottle, is_a: bottle, size: [0.12, 0.3], span: 0.14, rests: [furniture, wall, floor], rare: true, frequency: 0.01}
lotion: {prompts: [tube of lotion, jar of face cream], synonyms: face cream, size: [0.06, 0.22], rests: furniture, rare: true, frequency: 0.01}
toothpaste: {prompts: toothpaste tube, size: [0.1, 0.22], rests: furniture, rare: true}
toothbrush holder: {size: [0.08, 0.24], rests: furniture, holds: true, rare: true}
deodorant: {prompts: deodorant stick, size: [0.08, 0.18], rests: furniture, rare: true}
razor: {prompts: [razor, electric shaver], size: [0.1, 0.2], rests: furniture, rare: true}
hair brush: {prompts: [hair brush, comb], size: [0.14, 0.27], rests: furniture, rare: true}
hair straightener: {synonyms: curling iron, size: [0.22, 0.35], rests: furniture, rare: true}
lipstick: {size: [0.05, 0.11], rests: furniture, rare: true, frequency: 0.01}
makeup mirror: {is_a: mirror, size: [0.18, 0.45], rests: [furniture, wall], rare: true}
toiletry bag: {is_a: bag, size: [0.15, 0.32], rests: furniture, rare: true}
pill bottle: {is_a: bottle, size: [0.05, 0.14], rests: furniture, shape: round, rare: true}
loofah: {prompts: shower loofah, size: [0.1, 0.25], rests: [wall, furniture], rare: true}
rubber duck: {is_a: toy, size: [0.05, 0.15], rests: furniture, rare: true}
bathrobe: {is_a: clothes, size: [0.9, 1.5], rests: wall, rare: true}
spray bottle: {is_a: bottle, size: [0.18, 0.33], span: 0.16, rests: [furniture, floor], rare: true}
spray can: {prompts: aerosol spray can, is_a: can, size: [0.12, 0.3], rests: furniture, shape: round, rare: true}
laundry detergent: {prompts: laundry detergent jug, is_a: bottle, size: [0.22, 0.38], rests: [furniture, floor], rare: true, frequency: 0.009}
drying rack: {prompts: clothes drying rack, size: [0.8, 1.9], rests: floor, holds: true, rare: true}
dustpan: {size: [0.25, 1], rests: floor, rare: true, frequency: 0.007}
duster: {prompts: feather duster, size: [0.3, 0.8], rests: [furniture, floor, wall], rare: true}
squeegee: {size: [0.2, 0.4], rests: [wall, furniture], rare: true}
scrub brush: {size: [0.1, 0.3], rests: [furniture, floor], rare: true}

# Loose things
book: {prompts: [book, row of books, stack of books, spine of a book], size: [0.15, 0.6], depth: 0.15, rests: [furniture, floor], frequency: 0.3}
magazine: {synonyms: newspaper, size: [0.24, 0.45], height: [0, 0.04], rests: furniture, frequency: 0.06}
notebook: {size: [0.15, 0.32], height: [0, 0.04], rests: furniture, rare: true, frequency: 0.01}
folder: {prompts: file binder, size: [0.28, 0.38], rests: furniture, frequency: 0.06}
paper: {prompts: [sheet of paper, leaflet], size: [0.2, 0.42], depth: 0.2, rests: [furniture, wall], frequency: 0.04}
pen: {synonyms: [pencil, marker], size: [0.12, 0.19], rests: furniture, rare: true, frequency: 0.04}
pen holder: {size: [0.09, 0.22], rests: furniture, shape: round, rare: true, frequency: 0.01}
stapler: {size: [0.1, 0.2], rests: furniture, rare: true}
scissors: {size: [0.12, 0.25], rests: furniture, rare: true}
tissue box: {is_a: box, size: [0.12, 0.32], depth: 0.15, rests: furniture, frequency: 0.04}
ashtray: {size: [0.08, 0.2], rests: furniture, shape: round, rare: true, frequency: 0.01}
perfume: {prompts: perfume bottle, is_a: bottle, size: [0.06, 0.18], rests: furniture, rare: true, frequency: 0.01}
eye glasses: {prompts: eyeglasses, size: [0.12, 0.17], rests: furniture, rare: true, frequency: 0.06}
wallet: {size: [0.09, 0.2], rests: furniture, rare: true}
box: {prompts: cardboard box, size: [0.2, 1.1], height: [0.08, 1.1], depth: 0.2, rests: [floor, furniture], frequency: 0.4}
crate: {is_a: box, size: [0.35, 0.9], rests: floor}
basket: {prompts: wicker basket, size: [0.25, 0.8], height: [0.1, 0.8], depth: 0.15, rests: [floor, furniture]}
trash can: {prompts: [trash can, waste bin], synonyms: [trash bin, bin, dustbin], size: [0.25, 1.1], height: [0.22, 1.1], span: 0.8, rests: floor, shape: round, frequency: 0.7}
bag: {prompts: [bag, handbag, tote bag, paper bag, plastic bag], synonyms: purse, size: [0.22, 0.7], height: [0.1, 0.7], depth: 0.2, rests: [floor, furniture, wall], frequency: 0.2}
backpack: {is_a: bag, size: [0.35, 0.7], depth: 0.35, rests: [floor, furniture], frequency: 0.3}
suitcase: {synonyms: luggage, size: [0.45, 1.1], depth: 0.3, rests: [floor, furniture], frequency: 0.06}
shoes: {prompts: [pair of shoes, slippers, sneakers, boots, sandals], size: [0.2, 0.5], height: [0.03, 0.45], depth: 0.2, rests: [floor, furniture], frequency: 0.1}
hat: {size: [0.2, 0.45], rests: [furniture, wall]}
clothes: {prompts: [hanging clothes, pile of clothes, shirt, trousers, dress], synonyms: clothing, size: [0.35, 1.6], depth: 0.25, rests: [furniture, wall, floor], frequency: 0.2}
hanger: {prompts: clothes hanger, size: [0.35, 0.5], rests: wall}
helmet: {size: [0.22, 0.35], rests: furniture, rare: true}
umbrella: {size: [0.5, 2.5], rests: floor}
toolbox: {is_a: box, size: [0.3, 0.7], rests: [floor, furniture], rare: true}
firewood: {size: [0.3, 1.2], rests: floor, rare: true, frequency: 0.01}
stroller: {size: [0.85, 1.2], rests: floor, rare: true}
wheelchair: {size: [0.85, 1.25], rests: floor, rare: true}
jacket: {prompts: [jacket, coat], is_a: clothes, size: [0.4, 1.3], rests: [wall, furniture], frequency: 0.08}
scarf: {is_a: clothes, size: [0.3, 1.2], rests: [wall, furniture], rare: true}
tie: {prompts: necktie, is_a: clothes, size: [0.4, 0.9], rests: [wall, furniture], rare: true}
belt: {prompts: leather belt, size: [0.15, 1.1], rests: [wall, furniture], rare: true}
gloves: {prompts: pair of gloves, size: [0.15, 0.35], rests: furniture, rare: true}
socks: {is_a: clothes, size: [0.12, 0.35], rests: [floor, furniture], rare: true}
safety vest: {prompts: high-visibility vest, is_a: clothes, size: [0.5, 0.85], rests: [wall, furniture], rare: true}
recycling bin: {prompts: blue recycling bin, synonyms: recycle bin, is_a: trash can, size: [0.35, 1.1], height: [0.3, 1.1], span: 0.8, depth: 0.3, rests: floor, frequency: 0.1}
trash bag: {prompts: full garbage bag, is_a: bag, size: [0.35, 0.95], rests: floor, rare: true}
duffel bag: {is_a: bag, size: [0.45, 0.9], rests: [floor, furniture], rare: true}
briefcase: {is_a: bag, size: [0.35, 0.52], rests: [floor, furniture], rare: true}
jewelry box: {is_a: box, size: [0.1, 0.35], rests: furniture, rare: true}
necklace: {size: [0.08, 0.4], rests: [furniture, wall], rare: true}
watch: {prompts: wristwatch, size: [0.04, 0.24], rests: furniture, rare: true}
keys: {prompts: bunch of keys, size: [0.05, 0.15], rests: [furniture, wall], rare: true}
lighter: {prompts: cigarette lighter, size: [0.05, 0.1], rests: furniture, rare: true}
watering can: {size: [0.25, 0.6], rests: [floor, furniture], rare: true}
pet bowl: {prompts: pet food bowl, is_a: bowl, size: [0.12, 0.35], rests: floor, shape: round, rare: true}
litter box: {prompts: cat litter box, size: [0.4, 0.7], rests: floor, rare: true}
cat tree: {size: [0.5, 1.9], rests: floor, rare: true}
pet carrier: {prompts: [pet carrier, wire dog crate], size: [0.4, 1.1], rests: floor, rare: true}
walker: {prompts: walking frame, size: [0.75, 1], rests: floor, rare: true}
crutches: {prompts: [crutches, walking cane], size: [0.8, 1.5], rests: floor, rare: true}
vinyl record: {size: [0.17, 0.34], rests: [furniture, wall], rare: true}
cd: {prompts: cd case, size: [0.11, 0.2], rests: furniture, rare: true}

# Office and classroom
envelope: {size: [0.15, 0.36], height: [0, 0.03], rests: furniture, rare: true}
sticky notes: {is_a: paper, size: [0.05, 0.13], rests: [furniture, wall], rare: true, frequency: 0.01}
clipboard: {size: [0.28, 0.4], rests: [furniture, wall], rare: true}
paper tray: {prompts: stacked letter tray, is_a: tray, size: [0.3, 0.42], rests: furniture, holds: true, rare: true}
magazine file: {prompts: magazine file holder, size: [0.25, 0.35], rests: furniture, holds: true, rare: true}
paper cutter: {prompts: guillotine paper cutter, size: [0.4, 0.75], height: [0.04, 0.2], depth: 0.4, rests: furniture, rare: true, frequency: 0.02}
hole punch: {size: [0.1, 0.32], rests: furniture, rare: true}
tape dispenser: {size: [0.08, 0.22], rests: furniture, rare: true}
tape: {prompts: roll of tape, size: [0.05, 0.16], rests: furniture, shape: round, rare: true}
glue: {prompts: glue bottle, size: [0.07, 0.2], rests: furniture, rare: true}
ruler: {size: [0.15, 1], height: [0, 0.02], rests: furniture, rare: true}
eraser: {prompts: whiteboard eraser, size: [0.1, 0.2], rests: [wall, furniture], rare: true, frequency: 0.01}
pencil sharpener: {size: [0.08, 0.2], rests: [furniture, wall], rare: true}
pencil case: {size: [0.16, 0.26], rests: furniture, rare: true}
crayons: {size: [0.08, 0.22], rests: furniture, rare: true}
rubber stamp: {size: [0.05, 0.12], rests: furniture, rare: true}
name plate: {prompts: desk name plate, is_a: sign, size: [0.12, 0.35], rests: [furniture, wall], rare: true}
service bell: {prompts: reception desk bell, size: [0.06, 0.12], rests: furniture, shape: round, rare: true}
laptop stand: {synonyms: monitor stand, size: [0.2, 0.6], rests: furniture, holds: true, rare: true}
overhead projector: {is_a: projector, size: [0.45, 0.85], rests: furniture, rare: true}
abacus: {size: [0.2, 0.5], rests: furniture, rare: true}
skeleton: {prompts: anatomical skeleton model, size: [0.8, 1.9], rests: [floor, furniture], rare: true}
telescope: {size: [0.5, 1.7], rests: [floor, furniture], rare: true}
binoculars: {size: [0.12, 0.24], rests: furniture, rare: true}
paint brush: {size: [0.15, 0.35], rests: furniture, rare: true}
paint palette: {size: [0.2, 0.45], rests: furniture, rare: true}
poster tube: {prompts: cardboard poster tube, size: [0.5, 1.3], rests: [floor, furniture], rare: true}

# Laboratory, clinic and workshop
microscope: {size: [0.25, 0.65], rests: furniture, rare: true}
beaker: {prompts: laboratory beaker, size: [0.06, 0.22], rests: furniture, shape: round, rare: true}
flask: {prompts: erlenmeyer flask, size: [0.1, 0.32], rests: furniture, shape: round, rare: true}
graduated cylinder: {size: [0.15, 0.45], span: 0.13, rests: furniture, shape: round, rare: true}
test tube rack: {size: [0.12, 0.32], rests: furniture, rare: true}
petri dish: {size: [0.06, 0.16], height: [0, 0.04], rests: furniture, shape: round, rare: true}
pipette: {prompts: micropipette, size: [0.2, 0.32], rests: furniture, rare: true}
bunsen burner: {size: [0.12, 0.2], rests: furniture, rare: true}
centrifuge: {prompts: laboratory centrifuge, size: [0.25, 0.8], rests: furniture, rare: true}
hot plate: {prompts: magnetic stirrer hot plate, size: [0.18, 0.38], rests: furniture, rare: true}
analytical balance: {size: [0.25, 0.5], rests: furniture, rare: true}
fume hood: {prompts: laboratory fume hood, size: [1.2, 2.7], rests: [floor, furniture], holds: true, rare: true}
incubator: {prompts: laboratory incubator, size: [0.5, 1.9], rests: [furniture, floor], rare: true}
autoclave: {size: [0.45, 1.5], rests: [furniture, floor], rare: true}
gas cylinder: {size: [0.45, 1.6], span: 0.4, rests: floor, shape: round, rare: true}
eyewash station: {size: [0.3, 1.2], rests: [wall, floor], rare: true}
sharps container: {size: [0.15, 0.45], rests: [furniture, wall], rare: true}
safety goggles: {size: [0.14, 0.22], rests: furniture, rare: true}
lab coat: {is_a: clothes, size: [0.9, 1.3], rests: wall, rare: true}
oscilloscope: {size: [0.28, 0.5], rests: furniture, rare: true}
multimeter: {size: [0.12, 0.24], rests: furniture, rare: true}
power supply: {prompts: bench power supply, size: [0.2, 0.45], rests: furniture, rare: true}
soldering iron: {prompts: soldering station, size: [0.15, 0.3], rests: furniture, rare: true}
circuit board: {size: [0.05, 0.32], height: [0, 0.06], rests: furniture, rare: true}
3d printer: {size: [0.35, 0.8], rests: furniture, rare: true}
robot arm: {is_a: robot, size: [0.4, 1.6], rests: [furniture, floor], rare: true}
robot: {prompts: [wheeled mobile robot, humanoid robot, quadruped robot], size: [0.35, 1.8], rests: floor, rare: true}
examination table: {prompts: medical examination table, size: [1.5, 2.1], height: [0.55, 1.3], rests: floor, holds: true, rare: true}
iv stand: {prompts: IV drip pole, size: [1.4, 2.2], height: [1.4, 2.2], span: 0.7, rests: floor, rare: true}
drill: {prompts: cordless power drill, size: [0.18, 0.35], rests: [furniture, floor], rare: true}
drill press: {size: [0.6, 1.8], rests: [furniture, floor], rare: true}
saw: {prompts: [hand saw, circular saw], size: [0.3, 0.8], rests: [furniture, wall], rare: true}
lathe: {prompts: metal lathe, size: [0.8, 2.5], rests: [floor, furniture], rare: true}
vise: {prompts: bench vise, size: [0.18, 0.45], rests: furniture, rare: true}
hammer: {size: [0.25, 0.42], rests: [furniture, wall], rare: true}
screwdriver: {size: [0.12, 0.3], rests: [furniture, wall], rare: true}
wrench: {size: [0.12, 0.4], rests: [furniture, wall], rare: true}
pliers: {size: [0.13, 0.28], rests: [furniture, wall], rare: true}
tape measure: {size: [0.06, 0.11], rests: furniture, rare: true}
pegboard: {prompts: pegboard with tools, size: [0.6, 2.5], rests: wall, shape: flat, holds: true, rare: true}
air compressor: {size: [0.45, 1.3], rests: floor, rare: true}
paint can: {size: [0.12, 0.4], rests: [floor, furniture], shape: round, rare: true}
jerrycan: {size: [0.3, 0.5], rests: floor, rare: true}
barrel: {size: [0.55, 1.1], rests: floor, shape: round, rare: true}
shovel: {size: [0.9, 1.6], rests: [floor, wall], rare: true}
rake: {prompts: garden rake, size: [1.2, 1.8], rests: [floor, wall], rare: true}
garden hose: {prompts: coiled garden hose, size: [0.3, 0.8], rests: [floor, wall], rare: true}
lawn mower: {size: [0.9, 1.7], rests: floor, rare: true}
tire: {prompts: stack of spare tires, size: [0.5, 0.9], rests: floor, rare: true}
pallet jack: {size: [1.2, 1.8], rests: floor, rare: true}

# Toys, sport and music
teddy bear: {prompts: [teddy bear, stuffed animal], synonyms: plush toy, is_a: toy, size: [0.18, 0.9], height: [0.12, 0.8], rests: [furniture, floor]}
doll: {is_a: toy, size: [0.18, 0.6], rests: [furniture, floor], rare: true}
toy car: {is_a: toy, size: [0.08, 0.5], rests: [furniture, floor], rare: true}
chess: {prompts: chess board, size: [0.25, 0.55], rests: furniture, rare: true, frequency: 0.01}
ball: {prompts: [ball, basketball, soccer ball, exercise ball], synonyms: sports ball, size: [0.1, 0.75], height: [0.1, 0.75], rests: [floor, furniture], shape: round}
dumbbell: {size: [0.18, 0.45], rests: floor, rare: true, frequency: 0.02}
yoga mat: {size: [0.55, 1.9], rests: floor, rare: true}
treadmill: {size: [1.4, 2.2], height: [1, 1.7], rests: floor, rare: true}
exercise bike: {size: [1, 1.6], height: [1, 1.6], rests: floor, rare: true}
skateboard: {size: [0.65, 1.1], rests: floor, rare: true}
tennis racket: {size: [0.6, 0.75], rests: [floor, furniture], rare: true}
guitar: {size: [0.7, 1.25], rests: [floor, wall, furniture]}
violin: {size: [0.5, 0.7], rests: [furniture, wall], rare: true}
drum: {size: [0.35, 1.5], rests: floor, rare: true}
piano: {size: [1.3, 2.8], height: [0.7, 1.5], rests: floor, holds: true}
building blocks: {prompts: toy building blocks, synonyms: lego, is_a: toy, size: [0.08, 0.5], rests: [furniture, floor], rare: true}
toy train: {is_a: toy, size: [0.12, 0.8], rests: [furniture, floor], rare: true}
toy airplane: {is_a: toy, size: [0.12, 0.6], rests: [furniture, floor], rare: true}
dollhouse: {is_a: toy, size: [0.4, 1.2], rests: [floor, furniture], rare: true}
rocking horse: {is_a: toy, size: [0.6, 1.1], rests: floor, rare: true}
board game: {prompts: board game box, size: [0.2, 0.55], rests: furniture, rare: true}
jigsaw puzzle: {size: [0.25, 0.9], height: [0, 0.06], rests: furniture, rare: true}
puzzle cube: {prompts: rubik's cube, is_a: toy, size: [0.05, 0.09], rests: furniture, rare: true}
tent: {size: [1, 3], rests: floor, rare: true}
kettlebell: {size: [0.18, 0.34], rests: floor, rare: true}
barbell: {size: [1.2, 2.2], rests: [floor, furniture], rare: true}
weight bench: {is_a: bench, size: [1, 1.6], height: [0.35, 1.3], rests: floor, rare: true}
weight machine: {prompts: gym weight machine, size: [1.5, 2.5], height: [1.4, 2.4], rests: floor, rare: true}
elliptical machine: {prompts: elliptical trainer, size: [1.4, 2.1], height: [1.3, 1.9], rests: floor, rare: true}
rowing machine: {size: [1.8, 2.5], height: [0.4, 1.1], rests: floor, rare: true}
punching bag: {size: [0.7, 1.8], span: 0.6, rests: [wall, floor], shape: round, rare: true}
foam roller: {size: [0.3, 0.9], rests: floor, rare: true}
trampoline: {size: [0.9, 4], rests: floor, rare: true}
basketball hoop: {size: [0.45, 1.9], rests: [wall, ceiling], rare: true}
baseball bat: {size: [0.7, 1], rests: [floor, wall], rare: true}
hockey stick: {size: [1.1, 1.8], rests: [floor, wall], rare: true}
golf bag: {size: [0.85, 1.3], rests: floor, rare: true}
skis: {size: [1.2, 1.9], rests: [floor, wall], rare: true}
snowboard: {size: [1.2, 1.7], rests: [floor, wall], rare: true}
surfboard: {size: [1.6, 2.9], rests: [floor, wall], rare: true}
fishing rod: {size: [1.2, 2.7], rests: [floor, wall], rare: true}
frisbee: {size: [0.2, 0.3], rests: [furniture, floor], shape: round, rare: true}
roller skates: {is_a: shoes, size: [0.25, 0.42], rests: floor, rare: true}
keyboard piano: {prompts: electronic music keyboard, synonyms: synthesizer, is_a: piano, size: [0.8, 1.45], rests: [furniture, floor], rare: true, frequency: 0.009}
guitar case: {synonyms: instrument case, size: [0.95, 1.3], rests: floor, rare: true, frequency: 0.01}
ukulele: {is_a: guitar, size: [0.5, 0.75], rests: [furniture, wall], rare: true}
cello: {size: [1.1, 1.9], rests: floor, rare: true}
harp: {size: [1, 1.9], rests: floor, rare: true}
saxophone: {size: [0.6, 0.9], rests: [furniture, floor], rare: true}
trumpet: {size: [0.4, 0.6], rests: furniture, rare: true}
accordion: {size: [0.35, 0.65], rests: [furniture, floor], rare: true}
music stand: {size: [0.6, 1.5], span: 0.6, rests: floor, rare: true, frequency: 0.009}
metronome: {size: [0.12, 0.25], rests: furniture, rare: true}

# Living things, and the street
person: {prompts: [person, pedestrian], synonyms: human, size: [0.8, 2.1], depth: 0.4, rests: [floor, furniture], frequency: 0.05}
cat: {size: [0.3, 0.8], rests: [floor, furniture]}
dog: {size: [0.35, 1.3], rests: [floor, furniture]}
car: {is_a: vehicle, size: [2.8, 5.8], height: [1.1, 2.2], rests: floor, footprint: [3.6, 1.5], frequency: 0.05}
truck: {is_a: vehicle, size: [4.8, 19], height: [1.8, 4.5], rests: floor, footprint: [5.0, 1.9], frequency: 0.05}
bus: {is_a: vehicle, size: [6, 19], height: [2.4, 4.5], rests: floor, footprint: [7.0, 2.2], frequency: 0.05}
bicycle: {synonyms: bike, size: [1.2, 2], height: [0.7, 1.3], rests: floor, frequency: 0.05}
motorcycle: {is_a: vehicle, size: [1.5, 2.6], height: [0.9, 1.6], rests: floor, frequency: 0.05}
traffic light: {size: [0.5, 1.6], rests: ceiling, frequency: 0.05}
traffic sign: {synonyms: stop sign, is_a: sign, size: [0.5, 3], rests: ceiling, frequency: 0.05}
fire hydrant: {size: [0.5, 1.2], rests: floor, rare: true}
traffic cone: {size: [0.3, 1], rests: floor, shape: round, frequency: 0.05}
bird: {size: [0.1, 0.5], rests: [furniture, floor], rare: true}
tree: {size: [2, 25], height: [2, 25], rests: floor, rare: true, frequency: 0.04}
bush: {prompts: [bush, hedge], size: [0.5, 4], height: [0.4, 2.5], rests: floor, joins: true, rare: true}
van: {prompts: delivery van, is_a: car, size: [4.2, 7], height: [1.7, 2.9], rests: floor, footprint: [4.4, 1.7], rare: true}
trailer: {prompts: cargo trailer, is_a: vehicle, size: [2.5, 16], height: [1, 4.2], rests: floor, rare: true}
excavator: {prompts: [excavator, bulldozer], synonyms: construction vehicle, is_a: vehicle, size: [3.5, 11], height: [2.2, 4.5], rests: floor, rare: true}
forklift: {is_a: vehicle, size: [2, 4], height: [1.9, 3], rests: floor, rare: true}
scooter: {prompts: electric kick scooter, size: [0.8, 1.3], height: [0.7, 1.3], rests: floor, rare: true}
barrier: {prompts: [road barrier, concrete traffic barrier, construction barricade], size: [0.8, 4], height: [0.6, 1.5], rests: floor, frequency: 0.05}
bollard: {size: [0.5, 1.3], height: [0.5, 1.3], span: 0.45, rests: floor, shape: round}
boom gate: {prompts: parking boom gate, size: [2, 6], rests: floor, rare: true}
street light: {size: [3, 12], height: [3, 12], rests: floor, rare: true}
utility pole: {size: [4, 14], height: [4, 14], rests: floor, rare: true}
parking meter: {size: [1.1, 1.8], height: [1.1, 1.8], span: 0.55, rests: floor, rare: true}
bike rack: {size: [0.7, 4], height: [0.5, 1.1], rests: floor, rare: true}
bus shelter: {size: [2.5, 7], height: [2.1, 3], rests: floor, holds: true, rare: true}
billboard: {is_a: sign, size: [2, 14], rests: [ceiling, wall], shape: flat, rare: true}
dumpster: {is_a: trash can, size: [1.2, 4], height: [1, 1.9], rests: floor, rare: true}
utility box: {prompts: street utility cabinet, size: [0.6, 1.8], rests: floor, rare: true}
manhole cover: {size: [0.5, 1], height: [0, 0.05], rests: floor, shape: flat, rare: true}
scaffolding: {size: [2, 20], height: [2, 20], rests: floor, joins: true, rare: true}
picnic table: {is_a: table, size: [1.5, 2.5], height: [0.65, 0.9], rests: floor, holds: true, rare: true}
grill: {prompts: barbecue grill, size: [0.7, 1.6], rests: floor, rare: true}
wheelbarrow: {size: [1.2, 1.7], height: [0.5, 0.8], rests: floor, rare: true}

# Not objects. They are never published: a track that resembles one of them scores lower.
wall: {prompts: [blank wall, brick wall, corner of a room, edge of a wall, patterned wallpaper], size: [0.8, 50], rests: [wall, floor], shape: flat, part: true}
floor: {prompts: [wooden floor, tiled floor, wall-to-wall carpeting, asphalt road], size: [0.2, 50], height: [0, 0.1], rests: floor, shape: flat, part: true}
ceiling: {prompts: [ceiling, ceiling tiles], size: [0.6, 50], height: [0, 0.2], rests: ceiling, shape: flat, part: true}
shadow: {prompts: shadow on a wall, size: [0.1, 5], rests: [wall, floor], shape: flat, rare: true, part: true}
glare: {prompts: patch of bright light, size: [0.1, 3], rests: [ceiling, wall, floor], shape: flat, rare: true, part: true}
skirting board: {size: [0.3, 10], height: [0, 0.2], rests: floor, part: true}
drawer: {prompts: drawer front, size: [0.3, 1], height: [0.08, 0.4], rests: [floor, furniture], shape: flat, part: true, part_of: [cabinet, nightstand, desk]}
cabinet door: {size: [0.35, 2], rests: [floor, furniture, wall], shape: flat, part: true, part_of: [cabinet, wardrobe]}
handle: {prompts: [door handle, drawer knob], size: [0.04, 0.5], rests: [furniture, wall, floor], part: true}
furniture leg: {prompts: [table leg, chair leg], size: [0.1, 0.9], rests: floor, part: true, part_of: [table, chair, stool]}
backrest: {prompts: chair backrest, size: [0.3, 1.2], height: [0.1, 0.7], rests: furniture, part: true, part_of: [chair, sofa]}
caster: {prompts: caster wheel, size: [0.04, 0.15], rests: floor, part: true, part_of: chair}
leaf: {size: [0.05, 0.5], rests: furniture, part: true, part_of: potted plant}
wall tiles: {prompts: [tiled wall, grout lines between tiles], size: [0.1, 10], rests: [wall, floor], shape: flat, part: true}
door frame: {prompts: [door frame, edge of a door], size: [0.5, 2.8], rests: [floor, wall], part: true, part_of: door}
window sill: {size: [0.4, 4.5], height: [0, 0.3], rests: wall, part: true, part_of: window}
ceiling beam: {size: [0.8, 15], rests: ceiling, part: true}
hinge: {prompts: door hinge, size: [0.04, 0.2], rests: [wall, furniture, floor], part: true}
cable: {prompts: [power cable, tangle of cables], size: [0.1, 4], rests: [floor, furniture, wall], part: true}
pipe: {prompts: [plumbing pipe, ventilation duct], size: [0.15, 8], rests: [wall, ceiling, floor], part: true}
reflection: {prompts: [reflection on glass, reflection on a shiny floor], size: [0.1, 4], shape: flat, part: true, rare: true}
fabric: {prompts: close-up of fabric texture, size: [0.05, 1], part: true, rare: true}
wood grain: {prompts: close-up of wood grain, size: [0.05, 2], shape: flat, part: true, rare: true}
stain: {prompts: stain on a wall, size: [0.03, 1], rests: [wall, floor], shape: flat, part: true, rare: true}
armrest: {prompts: chair armrest, size: [0.2, 1], rests: [furniture, floor], part: true, part_of: [chair, sofa]}
seat cushion: {prompts: [seat of a sofa, backrest of a sofa, armrest of a sofa], size: [0.3, 1.2], rests: furniture, part: true, part_of: [chair, sofa]}
table edge: {prompts: edge of a tabletop, size: [0.2, 3], height: [0, 0.12], rests: furniture, part: true, part_of: [table, kitchen counter]}
headboard: {prompts: bed headboard, size: [0.9, 2.2], height: [0.3, 1.5], rests: [furniture, wall, floor], shape: flat, part: true, part_of: bed}
chair base: {prompts: wheeled base of an office chair, size: [0.4, 0.75], height: [0.05, 0.45], rests: floor, part: true, part_of: chair}
curb: {prompts: street curb, size: [0.5, 50], height: [0, 0.25], rests: floor, part: true}
