// Connects the list, the details pane and the 3D view.
import {drawDetails} from "details";
import {getElement} from "dom";
import {observeSearch, revealRow} from "object_list";
import {getSelectedNode, observeSelection, selectNode} from "selection";
import {revealStorey} from "storeys";
import {requestFrame, setVisibleObjects, zoomToNode} from "view";

observeSearch(setVisibleObjects);
for (const listener of [drawDetails, revealRow, revealStorey, requestFrame]) observeSelection(listener);

getElement("zoom").addEventListener("click", () => zoomToNode(getSelectedNode()));
getElement("close").addEventListener("click", () => selectNode(undefined));
addEventListener("keydown", event => {
  if (event.key === "Escape" && !getElement("enlarged").open) selectNode(undefined);
});
