import { RELEASE } from '../../../../lib/model/verbs/core';
import { changeOrPersist } from '../../fleet/persist';
import type { AddCommand } from '../cli';
import { addVerbCommand, changeSession } from '../verb-command';

export const addReleaseCommand: AddCommand = (program, cli) =>
  addVerbCommand(program, cli, RELEASE, {
    run: (request, options) =>
      changeOrPersist(changeSession(cli, options), {
        verb: RELEASE,
        request,
        activity: `Releasing "${request.name}"`,
        isRemoval: true,
      }),
  });
