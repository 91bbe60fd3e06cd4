import {
  type CloudWatchLogsClient,
  CreateLogStreamCommand,
  PutLogEventsCommand,
} from '@aws-sdk/client-cloudwatch-logs';
import type { LogEvent } from '../log';
import { isAwsError } from './clients';

/** Sends events to the instance's stream, which it makes when it is missing. */
export async function putLogEvents(
  client: Pick<CloudWatchLogsClient, 'send'>,
  stream: { readonly logGroupName: string; readonly logStreamName: string },
  events: readonly LogEvent[],
): Promise<void> {
  // The service wants them in order, which a clock that was set back would break.
  const put = () =>
    client.send(
      new PutLogEventsCommand({ ...stream, logEvents: events.toSorted((a, b) => a.timestamp - b.timestamp) }),
    );
  try {
    await put();
  } catch (error) {
    if (!isAwsError(error, 'ResourceNotFoundException')) throw error;
    await client.send(new CreateLogStreamCommand(stream));
    await put();
  }
}
