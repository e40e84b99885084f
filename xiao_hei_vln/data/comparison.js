// The left and right arrow keys step through the figures, starting from the one in view.
const figures = [...document.querySelectorAll("figure")];

/** Return the fraction of `figure`, or of the window if that is smaller, that is in view. */
function computeVisibleFraction(figure) {
  const {top, bottom, height} = figure.getBoundingClientRect();
  return (Math.min(bottom, innerHeight) - Math.max(top, 0)) / Math.min(height, innerHeight);
}

/** Return the offset of the center of `figure` from that of the window, in pixels. */
function computeOffset(figure) {
  const {top, height} = figure.getBoundingClientRect();
  return top + (height - innerHeight) / 2;
}

/** Return the figure `step` (1 or -1) from the current one; undefined past either end. */
function findNextFigure(step) {
  const visibleFigures = figures.filter(figure => computeVisibleFraction(figure) > 0.5)
    .sort((a, b) => Math.abs(computeOffset(a)) - Math.abs(computeOffset(b)));
  // Near the ends of the page, the focused figure cannot be scrolled to the center.
  const current = visibleFigures.find(figure => figure === document.activeElement) ?? visibleFigures[0];
  if (current) return figures[figures.indexOf(current) + step];
  return figures.filter(figure => step * computeOffset(figure) > 0).at(step > 0 ? 0 : -1);
}

addEventListener("keydown", event => {
  const step = {ArrowRight: 1, ArrowLeft: -1}[event.key];
  if (!step || event.altKey || event.metaKey) return;
  event.preventDefault();
  const figure = findNextFigure(step);
  figure?.focus({preventScroll: true});
  figure?.scrollIntoView({block: "center"});
});
