SELECT pg_catalog.set_config('search_path', '', false);
CREATE SCHEMA tide;
CREATE TABLE tide.workflow_commits (
    invocation bigint NOT NULL,
    first_position bigint NOT NULL,
    last_position bigint NOT NULL,
    entries text NOT NULL
);
CREATE TABLE tide.workflow_format (
    version integer NOT NULL
);
CREATE TABLE tide.workflow_invocations (
    serial bigint NOT NULL,
    id text NOT NULL,
    workflow text NOT NULL,
    due_at bigint,
    record text NOT NULL
);
ALTER TABLE tide.workflow_invocations ALTER COLUMN serial ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME tide.workflow_invocations_serial_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
INSERT INTO tide.workflow_commits VALUES (1, 1, 1, '[{"op":"op_read_file","result":"0","is_error":false,"name":"count.txt"}]');
INSERT INTO tide.workflow_commits VALUES (1, 2, 3, '[{"op":"op_read_file","result":"1","is_error":false,"name":"count.txt"},{"op":"op_read_file","result":"2","is_error":false,"name":"count.txt"}]');
INSERT INTO tide.workflow_format VALUES (1);
INSERT INTO tide.workflow_invocations OVERRIDING SYSTEM VALUE VALUES (1, 'fixture', 'orders', 1893553445006, '{"version":1,"invocationId":"fixture","workflow":"orders","file":"/flows/orders/main.ts","startedAt":"2030-01-02T03:04:05.006Z","seed":[1,2,3,4294967295],"status":"waitingHuman","updatedAt":"2030-01-02T03:04:05.006Z","givenInput":{},"input":{"berths":1},"result":[1],"error":{"code":"exception","message":"no","stack":"Error: no","step":"pay"},"waits":[{"taskId":"task-1","ordinal":1,"request":{"title":"Ship?"},"answer":{"action":"approved","payload":null,"comment":"fine","resolvedBy":null,"resolvedAt":"2030-01-02T03:04:05.006Z"}}],"wakeAt":"2030-01-02T04:04:05.006Z","dueAt":"2030-01-02T03:04:05.006Z"}');
SELECT pg_catalog.setval('tide.workflow_invocations_serial_seq', 1, true);
ALTER TABLE ONLY tide.workflow_commits
    ADD CONSTRAINT workflow_commits_pkey PRIMARY KEY (invocation, first_position);
ALTER TABLE ONLY tide.workflow_invocations
    ADD CONSTRAINT workflow_invocations_id_key UNIQUE (id);
ALTER TABLE ONLY tide.workflow_invocations
    ADD CONSTRAINT workflow_invocations_pkey PRIMARY KEY (serial);
CREATE INDEX workflow_invocations_due ON tide.workflow_invocations USING btree (due_at) WHERE (due_at IS NOT NULL);
ALTER TABLE ONLY tide.workflow_commits
    ADD CONSTRAINT workflow_commits_invocation_fkey FOREIGN KEY (invocation) REFERENCES tide.workflow_invocations(serial) ON DELETE CASCADE;
