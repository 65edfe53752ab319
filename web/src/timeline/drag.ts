/** The shortest drag, in pixels. Less than this is a click with an unsteady hand. */
const SLACK = 3;

interface Handlers {
  /** Called with the pointer's distance from where the drag began. */
  move: (dx: number, dy: number) => void;
  drop?: (dx: number) => void;
  click?: () => void;
}

/** Follows a pointer from the moment that it is pressed. */
export function drag(down: PointerEvent, { move, drop, click }: Handlers) {
  if (down.button !== 0) return;
  const dragging = new AbortController();
  const options = { signal: dragging.signal };
  let hasMoved = false;
  const follow = ({ clientX, clientY }: PointerEvent) => {
    const [dx, dy] = [clientX - down.clientX, clientY - down.clientY];
    hasMoved ||= Math.hypot(dx, dy) > SLACK;
    if (hasMoved) move(dx, dy);
  };
  const release = ({ clientX }: PointerEvent) => {
    dragging.abort();
    if (hasMoved) drop?.(clientX - down.clientX);
    else click?.();
  };
  addEventListener("pointermove", follow, options);
  addEventListener("pointerup", release, options);
  addEventListener("pointercancel", () => dragging.abort(), options);
}
