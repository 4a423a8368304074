import type { Form } from '../core/layout.ts';

/** A box around some views of one storage, which shows without a search that most other views meet none of them. */
export class Bounds {
  /** A range of bytes, which is empty while `end` is 0. */
  start = 0;
  end = 0;
  /** If it is not 0, the views are all columns of a table with this pitch, within this range of bytes of its rows. */
  pitchBytes = 0;
  left = 0;
  right = 0;

  add(form: Form): void {
    const isFirst = this.end === 0;
    this.start = isFirst ? form.start : Math.min(this.start, form.start);
    this.end = Math.max(this.end, form.end);
    if (form.isContiguous || (!isFirst && this.pitchBytes !== form.rows.pitchBytes)) {
      this.pitchBytes = 0;
      return;
    }
    const { pitchBytes, widthBytes } = form.rows;
    const left = pitchBytes && form.start % pitchBytes;
    this.left = isFirst ? left : Math.min(this.left, left);
    this.right = Math.max(this.right, left + widthBytes);
    this.pitchBytes = this.right <= pitchBytes ? pitchBytes : 0;
  }

  /** Whether one of the views may have a byte from `start` to `end`. */
  mayMeetRange(start: number, end: number): boolean {
    return start < this.end && this.start < end;
  }

  /** Whether one of the views may share a byte with `form`. */
  mayMeet(form: Form): boolean {
    if (!this.mayMeetRange(form.start, form.end)) return false;
    const { pitchBytes } = this;
    if (pitchBytes === 0 || pitchBytes !== form.rows.pitchBytes) return true;
    const left = form.start % pitchBytes;
    const right = left + form.rows.widthBytes;
    return right > pitchBytes || (left < this.right && this.left < right);
  }
}
