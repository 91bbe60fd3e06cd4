/** The named fields of an object. An index signature only says that unknown ones are kept. */
type Named<T> = keyof { [K in keyof T as string extends K ? never : K]: true } & string;
type AnyNamed<T> = T extends unknown ? Named<T> : never;
type FieldOf<T, K extends string> = T extends unknown ? (K extends Named<T> ? T[K & keyof T] : never) : never;
type ItemOf<T> = T extends readonly (infer Item)[] ? Item : never;
type EntryOf<T> = T extends unknown ? (string extends keyof T ? T[keyof T] : never) : never;
type ObjectsIn<T> = Exclude<Extract<T, object>, readonly unknown[]>;

/** The paths of the fields that `T` has, at any depth, and `Parsed` lacks. */
type Missing<T, Parsed, At extends string = ''> = [T] extends [never]
  ? never
  : unknown extends T
    ? never
    :
        | Missing<ItemOf<T>, ItemOf<Parsed>, At>
        | Missing<EntryOf<ObjectsIn<T>>, EntryOf<ObjectsIn<Parsed>>, At>
        | {
            [K in AnyNamed<ObjectsIn<T>>]: K extends AnyNamed<ObjectsIn<Parsed>>
              ? Missing<FieldOf<ObjectsIn<T>, K>, FieldOf<ObjectsIn<Parsed>, K>, `${At}${K}.`>
              : `${At}${K}`;
          }[AnyNamed<ObjectsIn<T>>];

/** A zod schema, by its shape alone, since the model imports nothing. */
interface Schema<Output> {
  readonly _zod: { readonly output: Output };
}

type Complete<T, Parsed> = [Missing<T, Parsed>] extends [never] ? unknown : { theSchemaLacks: Missing<T, Parsed> };

/**
 * Ties a schema to the type that describes a wire format: `schemaFor<GpuSpec>()(z.object({ … }))`.
 * Annotating it as a `ZodType<GpuSpec>` would not notice an optional field that the schema lacks.
 */
export function schemaFor<T>() {
  return <S extends Schema<T>>(schema: S & Complete<T, S['_zod']['output']>): S => schema;
}
