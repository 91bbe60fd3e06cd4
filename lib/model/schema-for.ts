/** The named fields of an object. An index signature only says that unknown ones are kept. */
type Named<T> = keyof { [K in keyof T as string extends K ? never : K]: true } & string;
type AnyNamed<T> = T extends unknown ? Named<T> : never;
type FieldOf<T, K extends string> = T extends unknown ? (K extends Named<T> ? T[K & keyof T] : never) : never;
type ItemOf<T> = T extends readonly (infer Item)[] ? Item : never;
type EntryOf<T> = T extends unknown ? (string extends keyof T ? T[keyof T] : never) : never;
type ObjectsIn<T> = Exclude<Extract<T, object>, readonly unknown[]>;

/** The members of the union `Parsed` that can be a `Member`: those whose tags, such as `kind`, do not contradict it. */
type Matching<Member, Parsed> = Parsed extends unknown ? ([Member & Parsed] extends [never] ? never : Parsed) : never;

/** Each member of a union is compared by itself, or one member's field could hide that another lacks it. */
type MissingInMembers<T, Parsed, At extends string> = T extends unknown
  ? {
      [K in Named<T>]: K extends AnyNamed<Matching<T, Parsed>>
        ? Missing<FieldOf<T, K>, FieldOf<Matching<T, Parsed>, K>, `${At}${K}.`>
        : `${At}${K}`;
    }[Named<T>]
  : never;

/** The paths of the fields that `T` has, at any depth, and `Parsed` lacks. */
type Missing<T, Parsed, At extends string = ''> = [T] extends [never]
  ? never
  : unknown extends T
    ? never
    :
        | Missing<ItemOf<T>, ItemOf<Parsed>, At>
        | Missing<EntryOf<ObjectsIn<T>>, EntryOf<ObjectsIn<Parsed>>, At>
        | MissingInMembers<ObjectsIn<T>, ObjectsIn<Parsed>, At>;

/** A zod schema, by its shape alone, since the model imports nothing. */
interface Schema<Output> {
  readonly _zod: { readonly output: Output };
}

type Complete<T, Parsed> = [Missing<T, Parsed>] extends [never] ? unknown : { theSchemaLacks: Missing<T, Parsed> };

/**
 * Ties a schema to the type that describes a wire format: `schemaFor<CoreSpec>()(z.object({ … }))`.
 * Annotating it as a `ZodType<CoreSpec>` would not notice an optional field that the schema lacks.
 */
export function schemaFor<T>() {
  return <S extends Schema<T>>(schema: S & Complete<T, S['_zod']['output']>): S => schema;
}
