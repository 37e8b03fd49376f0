declare const unit: unique symbol;

/** A size that must be written with its unit. At run time it is a number of mebibytes. */
export type Mebibytes = number & { readonly [unit]: "MiB" };

export const KiB = (n: number): Mebibytes => (n / 1024) as Mebibytes;
export const MiB = (n: number): Mebibytes => n as Mebibytes;
export const GiB = (n: number): Mebibytes => (n * 1024) as Mebibytes;
export const TiB = (n: number): Mebibytes => (n * 1024 ** 2) as Mebibytes;

export function toBytes(size: Mebibytes | undefined): number | undefined {
  return size === undefined ? undefined : Math.round(size * 1024 ** 2);
}
