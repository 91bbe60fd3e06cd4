import * as z from 'zod/mini';
import type { ImagesSpecPart } from '../../../lib/model/features/images';
import { schemaFor } from '../../../lib/model/schema-for';
import type { Module } from '../../core/modules/module';
import { prefetchSteps } from './boot';
import { Prefetcher } from './prefetcher';
import { ImageReconciler } from './reconciler';

export const IMAGES: Module<ImagesSpecPart> = {
  name: 'images',
  spec: schemaFor<ImagesSpecPart>()(z.object({ images: z.optional(z.array(z.string())) })),
  boot: { background: ({ host, spec }) => (spec.images ? prefetchSteps(host, spec) : []) },
  start(ports, { host }) {
    const { images = [] } = ports.spec;
    const prefetcher = new Prefetcher(host, images);
    const hasWork = images.length > 0 || prefetcher.stale().length > 0;
    return hasWork ? { part: new ImageReconciler(ports, prefetcher) } : undefined;
  },
};
