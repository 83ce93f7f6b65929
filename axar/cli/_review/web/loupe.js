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

function drawLoupe() {
  const loupe = one(".loupe");
  if (!loupe) return;
  loupe.width = loupe.clientWidth * devicePixelRatio;
  loupe.height = loupe.clientHeight * devicePixelRatio;
  const picture = one("figure:not([hidden]) img");
  const picked = all("rect.picked", picture.parentElement);
  const boxes = picked.length ? picked : all("rect.on", picture.parentElement);
  if (!boxes.length || !picture.naturalWidth) return;

  const area = around(boxes);
  const aspect = picture.naturalWidth / picture.naturalHeight;
  // How high the whole page is drawn: for a legible line, but with all of the value in view.
  const legible = (LOUPE_LINE * devicePixelRatio) / area.line;
  const height = Math.min(legible, (0.9 * loupe.height) / area.height, (0.95 * loupe.width) / area.width / aspect);
  const width = height * aspect;
  // What a value means mostly stands to its left, so most of the spare room goes there.
  const left = 0.8 * (loupe.width - area.width * width);
  const top = (loupe.height - area.height * height) / 2;

  const pen = loupe.getContext("2d");
  pen.imageSmoothingQuality = "high";
  pen.drawImage(picture, left - area.left * width, top - area.top * height, width, height);
  pen.strokeStyle = getComputedStyle(boxes[0]).stroke;
  pen.lineWidth = 2 * devicePixelRatio;
  pen.strokeRect(left, top, area.width * width, area.height * height);
}

addEventListener("evidence", drawLoupe);
addEventListener("resize", drawLoupe);
