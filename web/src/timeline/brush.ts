/** A canvas that measures in CSS pixels, and knows the theme's colours. */
export class Brush {
  private readonly colours = new Map<string, string>();
  private readonly style: CSSStyleDeclaration;

  private constructor(readonly context: CanvasRenderingContext2D) {
    this.style = getComputedStyle(context.canvas);
    context.font = `11px ${this.style.fontFamily}`;
    context.textBaseline = "middle";
  }

  /** Clears the canvas. */
  static on(canvas: HTMLCanvasElement | null, width: number, height: number): Brush | undefined {
    const context = canvas?.getContext("2d");
    if (!canvas || !context) return;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    context.scale(devicePixelRatio, devicePixelRatio);
    return new Brush(context);
  }

  colour(name: string): string {
    const colour = this.colours.get(name) ?? this.style.getPropertyValue(`--${name}`);
    this.colours.set(name, colour);
    return colour;
  }

  private dip(colour: string, opacity: number) {
    this.context.fillStyle = this.colour(colour);
    this.context.globalAlpha = opacity;
  }

  fill(colour: string, x: number, y: number, width: number, height: number, opacity = 1) {
    this.dip(colour, opacity);
    this.context.fillRect(x, y, width, height);
  }

  shape(colour: string, path: string) {
    this.dip(colour, 1);
    this.context.fill(new Path2D(path));
  }

  stroke(colour: string, path: string, width: number, dashes: number[] = []) {
    Object.assign(this.context, { strokeStyle: this.colour(colour), lineWidth: width, globalAlpha: 1 });
    this.context.setLineDash(dashes);
    this.context.stroke(new Path2D(path));
  }

  /** Draws text, cut to fit `room`, or nothing if only a letter or two would fit. */
  write(colour: string, text: string, x: number, y: number, room = Infinity) {
    const width = this.context.measureText(text).width;
    const kept = Math.floor((text.length * room) / width) - 2;
    if (width > room && kept < 3) return;
    this.dip(colour, 1);
    this.context.fillText(width > room ? `${text.slice(0, kept)}…` : text, x, y);
  }
}
