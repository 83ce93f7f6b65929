// The current value's evidence, enlarged and close to the value, so that the eye need not cross the window.

// The height of a line of print in the loupe, in pixels, where there is room.
const LOUPE_LINE = 30;

function around(boxes) {
  const edges = boxes.map(({ x, y, width, height }) => [x, y, width, height].map(length => length.baseVal.value));
  const left = Math.min(...edges.map(([x]) => x));
  const top = Math.min(...edges.map(([, y]) => y));
  const right = Math.max(...edges.map(([x, , width]) => x + width));
  const bottom = Math.max(...edges.map(([, y, , height]) => y + height));
  return { left, top, width: right - left, height: bottom - top, line: edges[0][3] };
}

function writeInLoupe(pen, text) {
  pen.font = `${13 * devicePixelRatio}px system-ui, sans-serif`;
  pen.fillStyle = getComputedStyle(pen.canvas).color;
  pen.textAlign = "center";
  pen.fillText(text, pen.canvas.width / 2, pen.canvas.height / 2);
}

function drawLoupe() {
  const loupe = one(".loupe");
  if (!loupe) return;
  loupe.width = loupe.clientWidth * devicePixelRatio;
  loupe.height = loupe.clientHeight * devicePixelRatio;
  const picture = one("figure:not([hidden]) img");
  const pen = loupe.getContext("2d");
  const drawn = ["rect.picked", "rect.on", "rect.beside"].map(selector => all(selector, picture.parentElement));
  const boxes = drawn.find(found => found.length);
  if (!boxes) return writeInLoupe(pen, "No place on this page to show");
  if (!picture.naturalWidth) return;

  const isBeside = boxes[0].matches(".beside");
  const area = isBeside ? { ...around(boxes), left: 0, width: 1 } : around(boxes);
  const aspect = picture.naturalWidth / picture.naturalHeight;
  // How high the whole page is drawn: for a legible line, but with all of the value in view.
  const legible = (LOUPE_LINE * devicePixelRatio) / area.line;
  const height = Math.min(legible, (0.9 * loupe.height) / area.height, (0.95 * loupe.width) / area.width / aspect);
  const width = height * aspect;
  // What a value means mostly stands to its left, so most of the spare room goes there.
  const left = 0.8 * (loupe.width - area.width * width);
  const top = (loupe.height - area.height * height) / 2;

  pen.imageSmoothingQuality = "high";
  pen.drawImage(picture, left - area.left * width, top - area.top * height, width, height);
  if (isBeside) return;
  pen.strokeStyle = getComputedStyle(boxes[0]).stroke;
  pen.lineWidth = 2 * devicePixelRatio;
  pen.strokeRect(left, top, area.width * width, area.height * height);
}

addEventListener("evidence", drawLoupe);
addEventListener("resize", drawLoupe);
