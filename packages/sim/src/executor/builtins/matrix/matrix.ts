/** An operand of a product, row by row, with the taint of each element. */
export class Matrix {
  readonly values: Float64Array;
  /** All zeros, unless `isTainted`. */
  readonly taints: Int32Array;
  isTainted = false;

  constructor(maxElements: number) {
    this.values = new Float64Array(maxElements);
    this.taints = new Int32Array(maxElements);
  }

  taint(place: number, taint: number): void {
    this.taints[place] = taint;
    this.isTainted = true;
  }

  clearTaints(): void {
    if (this.isTainted) this.taints.fill(0);
    this.isTainted = false;
  }
}
