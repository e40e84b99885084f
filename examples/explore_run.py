"""Look up, ask and plan in a saved run: `python examples/explore_run.py out/demo "the tv"`."""

import sys

from xiao_hei_vln.api import load_scene

scene = load_scene(sys.argv[1])
for room in scene.graph.rooms:
    print(room.label, "holds", sorted({item.label for item in scene.find_objects(room=room.id)}))

answer = scene.ask(sys.argv[2])
if not answer.objects:
    sys.exit(answer.status)
target = answer.objects[0]
for relation in scene.get_relations(target.id):
    subject, anchor = scene.get_object(relation.subject), scene.get_object(relation.object)
    print(subject.label, relation.predicate, anchor.label)

plan = scene.plan_path([target.id])
print(f"{plan.status}: {plan.length:.1f} m to the {target.label}", plan.reason)
