// Draws each chart when it nears the screen, and again when its width changes.
(() => {
  const config = JSON.parse(document.getElementById("config").textContent);
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const drawn = new Map(); // By element: the width, and a promise of the view.

  function draw(element) {
    const width = element.clientWidth;
    const earlier = drawn.get(element);
    if (!width || earlier?.width === width) return;
    const spec = { ...JSON.parse(element.nextElementSibling.textContent), width, config };
    // `ast` interprets Vega's expressions, as the page's policy forbids eval.
    const options = { renderer: "svg", actions: false, ast: true, tooltip: { theme: dark.matches ? "dark" : "light" } };
    const view = Promise.resolve(earlier?.view)
      .then((old) => old?.finalize())
      .then(() => vegaEmbed(element, spec, options))
      .catch((error) => {
        element.textContent = `This chart could not be drawn: ${error.message}`;
      });
    drawn.set(element, { width, view });
  }

  const resized = new ResizeObserver((entries) => entries.forEach((entry) => draw(entry.target)));
  const near = new IntersectionObserver(
    (entries) => entries.forEach((entry) => resized[entry.isIntersecting ? "observe" : "unobserve"](entry.target)),
    { rootMargin: "4000px" },
  );
  document.querySelectorAll(".chart").forEach((element) => near.observe(element));
})();
